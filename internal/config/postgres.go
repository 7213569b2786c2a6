package config

import (
	"fmt"
	"regexp"
	"time"

	"github.com/plumline/plumline/internal/schema"
)

// Postgres holds the settings for a PostgreSQL source.
type Postgres struct {
	// Publication and Slot name those to use. Without them the daemon keeps its own.
	Publication string `key:"publication"`
	Slot        string `key:"slot"`
}

// A PostgresRule is the part of a Rule for the tables of a PostgreSQL source.
type PostgresRule struct {
	// InsertOnly streams inserts and truncations alone, which needs no replica identity.
	InsertOnly *bool `key:"insert_only"`
	// RefreshEvery is the time between copies of a table that does not stream. With 0 it depends on the size.
	RefreshEvery time.Duration `key:"refresh_every"`
}

// PostgresFor returns what the rules say of a table, of which the last one wins.
func (c *Config) PostgresFor(n schema.Name) (insertOnly bool, refreshEvery time.Duration) {
	for i := range c.Tables {
		r := &c.Tables[i]
		if !c.Applies(r, n) {
			continue
		}
		if r.InsertOnly != nil {
			insertOnly = *r.InsertOnly
		}
		if r.RefreshEvery != 0 {
			refreshEvery = r.RefreshEvery
		}
	}
	return insertOnly, refreshEvery
}

var slotName = regexp.MustCompile(`^[a-z0-9_]{0,63}$`)

func (c *Config) checkPostgres(p *problems) {
	p.require(slotName.MatchString(c.Postgres.Slot), "postgres.slot", "must have at most 63 lower-case letters, digits and underscores")
	p.require(len(c.Postgres.Publication) <= 63, "postgres.publication", "must have at most 63 bytes")
	for i, r := range c.Tables {
		p.require(r.RefreshEvery == 0 || r.RefreshEvery >= time.Second, fmt.Sprintf("tables[%d].refresh_every", i), "must be at least 1s")
	}
}
