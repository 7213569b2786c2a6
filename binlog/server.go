package binlog

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/plumline/plumline/internal/ddl"
	"github.com/plumline/plumline/internal/source"
)

// facts are what it takes to read a server's statements.
type facts struct {
	ddl.Server
	collations       map[uint64]collation // by id
	explicitDefaults bool                 // the global explicit_defaults_for_timestamp
}

type collation struct{ name, charset string }

func readFacts(ctx context.Context, conn *source.Conn) (*facts, error) {
	server := conn.Server()
	f := &facts{collations: map[uint64]collation{}, Server: ddl.Server{
		MariaDB: server.MariaDB, Version: versionOf(server), LowerCaseNames: server.LowerCaseNames,
		DefaultCollations: map[string]string{}, MaxCharBytes: map[string]int{},
	}}
	rows, err := conn.Query(ctx, "SELECT CHARACTER_SET_NAME, DEFAULT_COLLATE_NAME, MAXLEN FROM information_schema.CHARACTER_SETS")
	if err != nil {
		return nil, fmt.Errorf("listing the source's character sets: %w", err)
	}
	for _, row := range rows {
		charset := source.SpellUTF8(row[0])
		f.DefaultCollations[charset], f.MaxCharBytes[charset] = source.SpellUTF8(row[1]), int(number(row[2]))
	}
	sql := "SELECT ID, COLLATION_NAME, CHARACTER_SET_NAME FROM information_schema.COLLATIONS"
	if f.MariaDB && f.Version >= 101000 { // some collations serve several character sets, with an id for each
		sql = "SELECT ID, FULL_COLLATION_NAME, CHARACTER_SET_NAME FROM information_schema.COLLATION_CHARACTER_SET_APPLICABILITY"
	}
	if rows, err = conn.Query(ctx, sql); err != nil {
		return nil, fmt.Errorf("listing the source's collations: %w", err)
	}
	for _, row := range rows {
		f.collations[number(row[0])] = collation{source.SpellUTF8(row[1]), source.SpellUTF8(row[2])}
	}
	row, err := queryRow(ctx, conn, "SELECT @@global.explicit_defaults_for_timestamp + 0")
	if err != nil {
		return nil, err
	}
	f.explicitDefaults = row[0] == "1"
	return f, nil
}

// Retention returns how long the server keeps its binlog, or 0 if it never expires.
func Retention(ctx context.Context, conn *source.Conn) (time.Duration, error) {
	v, err := variables(ctx, conn, `SHOW GLOBAL VARIABLES
		WHERE Variable_name IN ('binlog_expire_logs_seconds', 'expire_logs_days', 'binlog_expire_logs_auto_purge')`)
	if err != nil || v["binlog_expire_logs_auto_purge"] == "OFF" {
		return 0, err
	}
	if seconds := number(v["binlog_expire_logs_seconds"]); seconds > 0 {
		return time.Duration(seconds) * time.Second, nil
	}
	days, _ := strconv.ParseFloat(v["expire_logs_days"], 64)
	return time.Duration(days * float64(24*time.Hour)), nil
}

// listFiles returns the end of each binlog file, oldest first.
func listFiles(ctx context.Context, conn *source.Conn) ([]place, error) {
	rows, err := conn.Query(ctx, "SHOW BINARY LOGS")
	if err != nil {
		return nil, fmt.Errorf("listing the source's binlog files: %w", err)
	}
	if len(rows) == 0 {
		return nil, errors.New("the source lists no binlog file")
	}
	files := make([]place, len(rows))
	for i, row := range rows {
		files[i] = place{row[0], number(row[1])}
	}
	return files, nil
}

// connected runs work on a connection of its own.
func connected[T any](ctx context.Context, server *source.Server, work func(*source.Conn) (T, error)) (T, error) {
	conn, err := server.Connect(ctx)
	if err != nil {
		var none T
		return none, err
	}
	defer conn.Close()
	return work(conn)
}

func queryRow(ctx context.Context, conn *source.Conn, sql string) ([]string, error) {
	rows, err := conn.Query(ctx, sql)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", sql, err)
	}
	if len(rows) != 1 {
		return nil, fmt.Errorf("%s: the source answered with %d rows", sql, len(rows))
	}
	return rows[0], nil
}

// variables runs a SHOW VARIABLES or SHOW STATUS, and gives the values by name in lower case.
func variables(ctx context.Context, conn *source.Conn, sql string) (map[string]string, error) {
	rows, err := conn.Query(ctx, sql)
	if err != nil {
		return nil, fmt.Errorf("reading the source's variables: %w", err)
	}
	values := map[string]string{}
	for _, row := range rows {
		values[strings.ToLower(row[0])] = row[1]
	}
	return values, nil
}

// number reads an integer that the server printed. NULL is 0.
func number(text string) uint64 {
	n, _ := strconv.ParseUint(text, 10, 64)
	return n
}

// versionOf gives 80402 for 8.4.2.
func versionOf(server *source.Server) int {
	var major, minor, patch int
	_, _ = fmt.Sscanf(server.Version, "%d.%d.%d", &major, &minor, &patch) // source.Open has checked it
	return major*10000 + minor*100 + patch
}

// A backoff is a pause that doubles each time, up to a limit.
type backoff struct{ next, limit time.Duration }

func (b *backoff) wait(ctx context.Context) error {
	pause := b.next
	b.next = min(2*pause, b.limit)
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
