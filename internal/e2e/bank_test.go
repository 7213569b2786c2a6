package e2e_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
)

const bankAccounts, bankOpening = 200, 1000

var bankTables = []string{"checking", "savings", "ledger"}

// A bank moves money between two tables of its source and notes each move in a ledger with no key,
// while an auditor reads the target. A torn, lost or doubled transaction upsets one of its sums.
type bank struct {
	t   *testing.T
	src *dbtest.Source
	dst *dbtest.Target

	transfers, audits atomic.Int64
	// open is held for reading by each transaction, so that holding it stops the writers.
	open sync.RWMutex
	// close ends the writers and the auditor.
	close func()
}

func openBank(t *testing.T, src *dbtest.Source, dst *dbtest.Target, seed uint64) *bank {
	t.Helper()
	rows := make([]string, bankAccounts)
	for i := range rows {
		rows[i] = fmt.Sprintf("(%d)", i+1)
	}
	src.Exec(t, fmt.Sprintf(`
		CREATE TABLE checking (id INT PRIMARY KEY, balance BIGINT NOT NULL DEFAULT %d, entries INT NOT NULL DEFAULT 0,
			version BIGINT NOT NULL DEFAULT 0);
		CREATE TABLE savings (id INT PRIMARY KEY, balance BIGINT NOT NULL DEFAULT 0);
		CREATE TABLE ledger (account INT NOT NULL, amount INT NOT NULL, KEY (account));
		INSERT INTO checking (id) VALUES %s; INSERT INTO savings (id) VALUES %[2]s`, bankOpening, strings.Join(rows, ",")))

	b := &bank{t: t, src: src, dst: dst}
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	for i := range uint64(2) {
		group.Go(func() { b.write(ctx, rand.New(rand.NewPCG(seed, i))) })
	}
	group.Go(func() { b.audit(ctx) })
	b.close = func() {
		cancel()
		group.Wait()
	}
	t.Cleanup(b.close)
	return b
}

// write outlasts any error, since a transaction that fails on the source balances too.
func (b *bank) write(ctx context.Context, r *rand.Rand) {
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		conn, err := b.src.Connect()
		if err != nil {
			continue
		}
		for ctx.Err() == nil && b.transfer(conn, r) == nil {
			b.transfers.Add(1)
			time.Sleep(20 * time.Millisecond)
		}
		conn.Close()
	}
}

func (b *bank) transfer(conn *dbtest.MySQLConn, r *rand.Rand) error {
	b.open.RLock()
	defer b.open.RUnlock()
	err := conn.Run(bankTransaction(r))
	if err != nil {
		// The other writer may be waiting for this one's locks.
		_ = conn.Run("ROLLBACK")
	}
	return err
}

// bankTransaction draws from few amounts, so that the ledger holds many equal rows.
func bankTransaction(r *rand.Rand) string {
	script := "BEGIN;"
	for range 1 + r.IntN(3) {
		account, amount := 1+r.IntN(bankAccounts), 1+r.IntN(3)
		switch r.IntN(10) {
		case 0:
			script += fmt.Sprintf("UPDATE savings SET id = -id WHERE id IN (%d, -%[1]d);", account)
			continue
		case 1, 2, 3, 4:
			script += fmt.Sprintf("DELETE FROM ledger WHERE account = %d AND amount = %d LIMIT 2; SET @n = -ROW_COUNT();", account, amount)
		default:
			script += fmt.Sprintf("INSERT INTO ledger (account, amount) VALUES (%d, %d); SET @n = 1;", account, amount)
		}
		script += fmt.Sprintf(`UPDATE checking SET balance = balance - @n * %d, entries = entries + @n, version = version + 1 WHERE id = %d;
			UPDATE savings SET balance = balance + @n * %[1]d WHERE id IN (%[3]d, -%[3]d);`, amount, account, 1+r.IntN(bankAccounts))
	}
	if r.IntN(20) == 0 {
		return script + "ROLLBACK"
	}
	return script + "COMMIT"
}

// audit reads in one statement, and so in one snapshot. A read may fail while the target is down or
// a table is gone, but one that finds all tables live must balance.
func (b *bank) audit(ctx context.Context) {
	query := fmt.Sprintf(`SELECT live, c.n = %[2]d AND s.n = %[2]d AND c.total + s.total = %[3]d AND l.total = s.total AND l.n = c.entries,
			c.version, c.n, c.total, c.entries, s.n, s.total, l.n, l.total
		FROM (SELECT count(*) = 3 AS live FROM plumline.tables
				WHERE state = 'live' AND name IN ('%[1]s.checking', '%[1]s.savings', '%[1]s.ledger')) t,
			(SELECT count(*) AS n, sum(balance) AS total, sum(entries) AS entries, sum(version) AS version FROM %[1]s.checking) c,
			(SELECT count(*) AS n, sum(balance) AS total FROM %[1]s.savings) s,
			(SELECT count(*) AS n, coalesce(sum(amount), 0) AS total FROM %[1]s.ledger) l`, b.src.Name, bankAccounts, bankAccounts*bankOpening)
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		conn, err := b.dst.Connect()
		if err != nil {
			continue
		}
		if b.dst.Server.IsGreenplum() {
			_ = conn.Run("SET optimizer = off")
		}
		// A crash of the target, which ends the connection, may take its last commits with it.
		var newest int64
		for ; ctx.Err() == nil; time.Sleep(25 * time.Millisecond) {
			rows, err := conn.Rows(query)
			if conn.IsClosed() {
				break
			} else if err != nil || rows[0][0] != "t" {
				continue
			}
			var version int64
			_, _ = fmt.Sscan(rows[0][2], &version)
			if rows[0][1] != "t" || version < newest {
				b.t.Errorf("after version %d a reader saw version %d: checking (rows, total, entries) %v, savings (rows, total) %v, ledger (rows, total) %v",
					newest, version, rows[0][3:6], rows[0][6:8], rows[0][8:])
				conn.Close()
				return
			}
			newest = version
			b.audits.Add(1)
		}
		conn.Close()
	}
}

// awaitTransfer returns once the source has taken another transaction.
func (b *bank) awaitTransfer() {
	b.t.Helper()
	before := b.transfers.Load()
	eventually(b.t, "the bank makes a transfer", func() bool { return b.transfers.Load() > before })
}

// awaitAudit returns once a read that began after the call has found all tables live.
func (b *bank) awaitAudit() {
	b.t.Helper()
	before := b.audits.Load()
	eventually(b.t, "a reader finds all tables live", func() bool { return b.audits.Load() > before+1 || b.t.Failed() })
}
