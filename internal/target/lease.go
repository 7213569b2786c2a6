package target

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/plumline/plumline/internal/clock"
)

// A Lease makes one daemon the writer of a pipeline. It is an advisory lock whose holder shows
// life by running a statement every second, which costs the target no write. The lock does not
// fence by itself: see Ledger.
type Lease struct {
	conn *Conn
	key  uint32
}

const (
	// RenewEvery is how often a lease's holder must call Renew.
	RenewEvery = time.Second
	// leaseTerm is how long a silent holder keeps the lease.
	leaseTerm = 8 * time.Second
	// lockClass sets the daemon's advisory locks apart from those of other programs.
	lockClass = 0x706c756d
)

// Application returns the application name of a pipeline's connections.
func Application(pipeline string) string {
	// The server cuts a long name, and rewrites what is not printable ASCII.
	if len(pipeline) > 40 || strings.ContainsFunc(pipeline, func(r rune) bool { return r < ' ' || r > '~' }) {
		pipeline = fmt.Sprintf("%08x", lockKey(pipeline))
	}
	return "plumline pipeline " + pipeline
}

func lockKey(pipeline string) uint32 {
	sum := sha256.Sum256([]byte(pipeline))
	return binary.BigEndian.Uint32(sum[:])>>1 | 1
}

// Acquire waits until the pipeline has no living writer, and takes its place. It calls waiting
// each time that it finds one, and gives up if that returns an error. All connections of earlier
// writers are gone when it returns, so none of their commits is still under way.
func (s *Server) Acquire(ctx context.Context, pipeline string, waiting func() error) (*Lease, error) {
	own := *s
	own.application = "plumline lease"
	conn, err := own.Connect(ctx)
	if err != nil {
		return nil, err
	}
	l := &Lease{conn, lockKey(pipeline)}
	if err = l.lock(ctx, waiting); err == nil {
		err = l.evict(ctx, s.application)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return l, nil
}

func (l *Lease) lock(ctx context.Context, waiting func() error) error {
	for try := 0; ; try++ {
		rows, err := l.ask(ctx, fmt.Sprintf("SELECT pg_try_advisory_lock(%d, %d)", lockClass, l.key))
		if err != nil || rows[0][0] == "t" {
			return err
		}
		_, err = l.ask(ctx, fmt.Sprintf(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
			WHERE datname = current_database() AND state_change < now() - interval '%d ms' AND pid IN (
				SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND classid = %d AND objid = %d AND granted)`,
			leaseTerm.Milliseconds(), lockClass, l.key))
		if err != nil {
			return err
		}
		// The lock of a daemon that has just ended takes a moment to go.
		pause := 100 * time.Millisecond
		if try >= 10 {
			if pause, err = RenewEvery, waiting(); err != nil {
				return err
			}
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (l *Lease) evict(ctx context.Context, application string) error {
	for {
		left, err := l.ask(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
			WHERE datname = current_database() AND usename = session_user AND application_name = `+Literal(application))
		if err != nil || len(left) == 0 {
			return err
		}
		if err := clock.Sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}

// Renew shows life. It fails if the lease was lost, or if the target does not answer within a term.
func (l *Lease) Renew(ctx context.Context) error {
	_, err := l.ask(ctx, "SELECT 1")
	return err
}

func (l *Lease) ask(ctx context.Context, sql string) ([][]string, error) {
	ctx, cancel := l.conn.promptly(ctx)
	defer cancel()
	return l.conn.Query(ctx, sql)
}

// Release gives the lease up.
func (l *Lease) Release() { l.conn.Close() }
