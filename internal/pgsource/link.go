package pgsource

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/plumline/plumline/internal/change"
)

// A Link is a connection on which a slot's changes arrive. One goroutine may receive while another confirms.
type Link struct{ conn *Conn }

// Follow has the server send the transactions that commit at or after a position. It asks for values
// as text: in binary, those of types that the target lacks could not be turned into text here.
func (s *Server) Follow(ctx context.Context, from change.Position, publications []string) (*Link, error) {
	c, err := s.connect(ctx, true)
	if err != nil {
		return nil, err
	}
	quoted := make([]string, len(publications))
	for i, name := range publications {
		quoted[i] = Quote(name)
	}
	err = pglogrepl.StartReplication(ctx, c.pg, Quote(from.File), pglogrepl.LSN(from.Offset), pglogrepl.StartReplicationOptions{
		Mode: pglogrepl.LogicalReplication, PluginArgs: []string{"proto_version '1'", "publication_names " + Literal(strings.Join(quoted, ","))},
	})
	if err != nil {
		c.Close()
		return nil, s.classify(ctx, err)
	}
	return &Link{c}, nil
}

// silence is how long the server may send nothing, as it does while it passes over a large transaction.
const silence = 10 * time.Minute

// Receive returns the next message, which is valid until the next call. Only Close ends the wait.
func (l *Link) Receive(ctx context.Context) ([]byte, error) {
	for {
		if !l.Buffered() {
			_ = l.conn.pg.Conn().SetReadDeadline(time.Now().Add(silence))
		}
		message, err := l.conn.pg.Frontend().Receive()
		switch m := message.(type) {
		case *pgproto3.CopyData:
			return m.Data, nil
		case *pgproto3.ErrorResponse:
			if m.Code == codeNoObject {
				m.Message += "; if it was made after the slot's position, stop the daemon and drop the slot, and all tables are copied again"
			}
			err = pgconn.ErrorResponseToPgError(m)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			err = errors.New("the server has ended the stream")
		}
		if err != nil {
			return nil, l.conn.classify(ctx, err)
		}
	}
}

// Buffered reports whether some of the next message has arrived.
func (l *Link) Buffered() bool {
	return l.conn.pg.Frontend().ReadBufferLen() > 0 || l.conn.buffer.Buffered() > 0
}

// Confirm lets the server forget the changes before a position, and asks it how far it has read.
func (l *Link) Confirm(ctx context.Context, at uint64) error {
	return l.conn.classify(ctx, pglogrepl.SendStandbyStatusUpdate(ctx, l.conn.pg, pglogrepl.StandbyStatusUpdate{WALWritePosition: pglogrepl.LSN(at), ReplyRequested: true}))
}

// Close is safe to call at any time.
func (l *Link) Close() { _ = l.conn.pg.Conn().Close() }
