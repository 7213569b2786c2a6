package plumline

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

// tracked reports whether a table is in a replicated database.
func (s *session) tracked(n schema.Name) bool {
	return n.Database == s.source.Database || s.from.LowerCaseNames != 0 && strings.EqualFold(n.Database, s.source.Database) ||
		s.config.ListsDatabase(n.Database) && !source.IsSystemDatabase(n.Database)
}

func (s *session) wanted(n schema.Name) bool { return s.tracked(n) && s.shaper.Wanted(n) }

// databases returns the replicated databases that the source has, or that the target has tables of.
func (s *session) databases(ctx context.Context) ([]string, error) {
	names := s.board.databases()
	if s.source.Database != "" {
		names[s.source.Database] = ""
	}
	if len(s.config.Databases) > 0 {
		err := s.sources.with(ctx, func(c *source.Conn) error {
			present, err := c.Databases(ctx)
			maps.Copy(names, present)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(names, func(name, _ string) bool { return !s.tracked(schema.Name{Database: name}) })
	if len(names) == 0 {
		return nil, finalError{fmt.Errorf("source %s shows no database that matches `databases`; check that setting and the account's grants", s.source)}
	}
	return slices.Sorted(maps.Keys(names)), nil
}

// databases returns those of the known tables, as keys.
func (b *board) databases() map[string]string {
	b.mu.Lock()
	defer b.mu.Unlock()
	names := map[string]string{}
	for n := range b.byName {
		names[n.Database] = ""
	}
	return names
}

// sizes estimates those of all tables in the replicated databases.
func (s *session) sizes(ctx context.Context) (map[schema.Name]source.Size, error) {
	databases, err := s.databases(ctx)
	if err != nil {
		return nil, err
	}
	all := map[schema.Name]source.Size{}
	return all, s.sources.with(ctx, func(c *source.Conn) error {
		for _, database := range databases {
			sizes, err := c.Sizes(ctx, database)
			if maps.Copy(all, sizes); err != nil {
				return err
			}
		}
		return nil
	})
}
