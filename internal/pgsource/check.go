package pgsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

// A Finding says what is wrong, and what to do about it.
type Finding struct {
	// Subject is AboutSource, AboutWAL or a table.
	Subject, Message string
	Warning          bool
}

// The subjects of findings. Those about the WAL matter only for following it.
const (
	AboutSource = "source"
	AboutWAL    = "wal"
)

// CheckWAL returns what keeps the WAL from being followed at all.
func (c *Conn) CheckWAL(ctx context.Context) error {
	if c.standby {
		return errors.New("the source is a standby, on which no publication can be kept; point it at the primary")
	}
	row, err := c.row(ctx, "SHOW wal_level")
	if err != nil {
		return err
	}
	if _, err = c.timeline(ctx); row[0] != "logical" {
		err = errors.Join(fmt.Errorf("wal_level is %s; run ALTER SYSTEM SET wal_level = logical, and restart the source", row[0]), err)
	}
	return err
}

// Check lists what is wrong with the source and with streaming its wanted tables, and writes nothing.
// stored is the pipeline's position, if it has one.
func (c *Conn) Check(ctx context.Context, cfg *config.Config, wanted func(schema.Name) bool, stored change.Position) ([]Finding, error) {
	var found []Finding
	problem := func(err error) { found = append(found, Finding{AboutWAL, err.Error(), false}) }
	warn := func(subject, message string) { found = append(found, Finding{subject, message, true}) }
	if cfg.Snapshot.Source != "" {
		found = append(found, Finding{AboutSource, ErrReplica.Error(), false})
	}
	if c.encoding == "SQL_ASCII" {
		warn(AboutSource, "its encoding is SQL_ASCII, so text is taken for UTF-8, and any that is not stops the pipeline")
	}
	if err := c.CheckWAL(ctx); source.Transient(err) {
		return nil, err
	} else if err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			problem(errors.New(line))
		}
	}
	if c.standby {
		return found, nil
	}
	p, name := NewPublisher(cfg, "", wanted), cmp.Or(cfg.Postgres.Slot, stored.File)
	row, err := c.row(ctx, `SELECT current_setting('max_slot_wal_keep_size', true), current_setting('synchronous_standby_names'),
		has_database_privilege(current_database(), 'CREATE'), (SELECT count(*) FROM pg_replication_slots) < current_setting('max_replication_slots')::int`)
	if err != nil {
		return nil, err
	}
	switch row[0] {
	case "":
		warn(AboutWAL, "nothing limits the WAL that the source keeps while the daemon is down, and version 12 has no setting for it; watch its disk, and run plumline detach when the pipeline is retired")
	case "-1":
		warn(AboutWAL, "nothing limits the WAL that the source keeps while the daemon is down; run ALTER SYSTEM SET max_slot_wal_keep_size = '50GB', or what its disk can spare, and reload")
	}
	if strings.Contains(row[1], "*") {
		warn(AboutWAL, "synchronous_standby_names has *, so that commits may wait for the daemon; name the standbys there")
	}
	if p.own != nil && row[2] != "t" {
		problem(c.errCannotPublish())
	}
	if slot, err := c.Slot(ctx, name); source.Transient(err) {
		return nil, err
	} else if err != nil {
		problem(err)
	} else if slot == nil && row[3] != "t" {
		problem(errNoSlots)
	} else if stored.File != "" && stored.Server == c.ID && (slot == nil || slot.lost || uint64(slot.Confirmed) > stored.Offset) {
		warn(AboutWAL, "slot "+name+" is gone, invalid or ahead of the target, so all tables will be copied again")
	}
	strays, err := c.Strays(ctx, cfg.PipelineName(c.Database), name)
	if err != nil {
		return nil, err
	}
	for _, message := range strays {
		warn(AboutWAL, message)
	}
	s := survey{publications: []*publication{nil}}
	err = c.atOnce(ctx, func() (err error) {
		if s.catalog, err = c.readCatalog(ctx, allTables); err == nil && p.own == nil {
			s.publications, err = p.read(ctx, c, "true")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if p.own == nil && s.publications[0] == nil {
		problem(p.errMissing())
	}
	s.roots = slices.DeleteFunc(s.roots, func(r *relation) bool { return !wanted(r.name) })
	for _, r := range s.roots {
		if t := p.table(s, r); t.Unsupported == "" && t.Postgres.Periodic != "" {
			warn(r.name.String(), "it is refreshed by copy, since "+t.Postgres.Periodic)
		}
	}
	return found, nil
}

// ErrReplica refuses a setting that only MySQL has.
var ErrReplica = errors.New("snapshot.source works with MySQL and MariaDB only; remove it from the config")
