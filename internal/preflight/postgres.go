package preflight

import (
	"context"
	"errors"
	"slices"

	"github.com/plumline/plumline/internal/pgsource"
	"github.com/plumline/plumline/internal/schema"
)

type postgresSource struct {
	*checker
	conn *pgsource.Conn
}

// connectPostgres waits for the target, on whose version the types of columns depend.
func (c *checker) connectPostgres(ctx context.Context, targetKnown <-chan struct{}) error {
	address, err := pgsource.ParseURL(c.cfg.Source, c.cfg.SourcePassword)
	if err != nil {
		return err
	}
	c.about.Address, c.pipeline = address.String(), c.cfg.PipelineName(address.Database)
	server, err := pgsource.Open(ctx, address, 0)
	if err != nil {
		return err
	}
	if <-targetKnown; c.target != nil {
		server.Target = c.target.Version
	}
	c.about.Version = server.Product
	conn, err := server.Connect(ctx)
	if err == nil {
		c.source = &postgresSource{c, conn}
	}
	return err
}

func (p *postgresSource) close() { p.conn.Close() }

func (p *postgresSource) examine(ctx context.Context) (err error) {
	if p.tables, err = p.conn.Tables(ctx); err != nil {
		return err
	}
	p.tables = slices.DeleteFunc(p.tables, func(t *schema.Table) bool { return len(p.cfg.Databases) > 0 && !p.cfg.ListsDatabase(t.Name.Database) })
	slices.SortFunc(p.tables, func(a, b *schema.Table) int { return a.Name.Compare(b.Name) })
	for _, t := range p.tables {
		p.databases = append(p.databases, t.Name.Database)
	}
	p.databases, p.listed = slices.Compact(p.databases), true
	p.checkDatabasePatterns("with a PostgreSQL source, it chooses among the schemas that have tables")
	if p.measure {
		p.sizes, err = p.conn.Sizes(ctx)
	}
	return err
}

func (p *postgresSource) examineWanted(ctx context.Context) error {
	wanted := map[schema.Name]bool{}
	for _, t := range p.definitions {
		wanted[t.Name] = true
	}
	found, err := p.conn.Check(ctx, &p.cfg, func(n schema.Name) bool { return wanted[n] }, p.stored.Position)
	for _, f := range found {
		if f.Warning {
			warning := p.finding(f.Subject, f.Message)
			warning.following = f.Subject != pgsource.AboutSource
			p.warnings = append(p.warnings, warning)
		} else {
			p.record(f.Subject, errors.New(f.Message), f.Subject == pgsource.AboutSource || f.Subject == pgsource.AboutWAL)
		}
	}
	return err
}
