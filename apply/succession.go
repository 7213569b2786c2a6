package apply

import (
	"context"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/internal/target"
)

// A succession is a name that has passed from one table to another, as in a swap or a restore from a
// dump. On the target, views and grants would stay with the first, and go on showing its rows.
type succession struct {
	former, heir *table
	legacy       target.Legacy
}

// successionsIn returns those of a rename that is yet to be made.
func (a *Applier) successionsIn(ctx context.Context, moves []change.Renamed) (all []succession, err error) {
	for _, move := range moves {
		s := succession{former: a.tables[move.To], heir: a.table(move.From)}
		if s.former == nil || s.former.Destination == nil || s.former.Destination.Shared() {
			continue
		}
		if s.legacy, err = a.Conn.LegacyOf(ctx, s.former.Destination); err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	return all, nil
}

// succeedDropped passes on to a table what the last dropped one of its name had.
func (a *Applier) succeedDropped(ctx context.Context, t *table) (err error) {
	s := succession{former: a.dropped[t.Name], heir: t}
	if s.former == nil || s.former.Destination == nil || t.Destination == nil {
		return nil
	}
	delete(a.dropped, t.Name)
	if s.legacy, err = a.Conn.LegacyOf(ctx, s.former.Destination); err != nil {
		return err
	}
	return a.succeed(ctx, s)
}

func (a *Applier) succeed(ctx context.Context, s succession) error {
	former := s.former.Destination
	if s.legacy.Empty() || former == nil || s.heir.Destination == nil {
		return nil
	}
	err := a.Conn.Politely(ctx, publishPatience, func() error { return a.Conn.PassOn(ctx, s.legacy, former, s.heir.Destination) })
	if err == nil || interrupted(ctx, err) {
		return err
	}
	a.tell(status.ErrorEvent, s.heir, "the views and grants that were made for this name stay with "+former.String()+
		", which does not follow it; make them again: "+target.Cause(err))
	return nil
}
