package source

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/schema"
)

// syntaxModes are the parts of sql_mode that decide what SQL means, and not what a value may be.
var syntaxModes = []string{
	"ANSI_QUOTES", "PIPES_AS_CONCAT", "IGNORE_SPACE", "HIGH_NOT_PRECEDENCE", "REAL_AS_FLOAT", "NO_UNSIGNED_SUBTRACTION", "NO_BACKSLASH_ESCAPES",
}

// A Zone is a kind of time zone.
type Zone int32

// In a Shifting zone the clocks go back, and a local time can stand for two instants.
const (
	UTC Zone = iota
	Fixed
	Shifting
)

// Customary makes a user's SQL mean what it would on their own connection: it takes the database,
// the server's time zone and syntax, and then the statements. The connection is read-only from then
// on. It returns what its time zone is like.
func (c *Conn) Customary(ctx context.Context, statements []string) (Zone, error) {
	own := []string{"SET time_zone = DEFAULT, sql_mode = DEFAULT"}
	if database := c.server.address.Database; database != "" {
		own = append(own, "USE "+QuoteName(database))
	}
	for _, sql := range slices.Concat(own, []string{"SET SESSION TRANSACTION READ ONLY"}, statements, []string{"SET NAMES utf8mb4"}) {
		if err := c.Exec(ctx, sql); err != nil {
			return UTC, fmt.Errorf("%s: setting up the session: %w", c.server, err)
		}
	}
	c.unconverted = false
	offsets := "SELECT @@sql_mode"
	const halfYear = 182*86400 + 15*3600
	for at := 946684800; at < 2100000000; at += halfYear { // from 2000 on
		offsets += fmt.Sprintf(", TIMESTAMPDIFF(SECOND, '1970-01-01', FROM_UNIXTIME(%d)) - %[1]d", at)
	}
	row, err := c.queryRow(ctx, offsets)
	if err != nil {
		return UTC, err
	}
	modes := slices.DeleteFunc(strings.Split(row[0], ","), func(mode string) bool { return !slices.Contains(syntaxModes, mode) })
	zone := Shifting
	if slices.Min(row[1:]) == slices.Max(row[1:]) {
		zone = map[bool]Zone{true: UTC, false: Fixed}[row[1] == "0"]
	}
	return zone, c.Exec(ctx, "SET sql_mode = "+QuoteString(strings.Join(append(modes, "ALLOW_INVALID_DATES"), ",")))
}

// ShowCreate returns the lines of a table's CREATE TABLE statement, without its foreign keys.
func (c *Conn) ShowCreate(ctx context.Context, table schema.Name) ([]string, error) {
	row, err := c.queryRow(ctx, "SHOW CREATE TABLE "+QuoteTable(table))
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(definitionLines(row[1]), foreignKeyStart.MatchString), nil
}

// IsView reports whether a view has exactly this name.
func (c *Conn) IsView(ctx context.Context, name schema.Name) (found bool, err error) {
	k := catalog{database: name.Database}
	err = c.scan(ctx, k.query("TABLES", "TABLE_SCHEMA", "TABLE_TYPE", []string{name.Table}), func(row []string) {
		found = found || row[0] == name.Database && row[1] == name.Table && strings.HasSuffix(row[2], "VIEW")
	})
	return found, err
}

// Readable returns a definition that is Unsupported only if SELECT cannot read the table either.
func Readable(t *schema.Table) *schema.Table {
	if !indirectEngines[t.Engine] && t.Unsupported != versioned {
		return t
	}
	readable := *t
	readable.Unsupported = ""
	return &readable
}

// Instance tells the running server from all others, also from one whose files are a copy of its own.
func (s *Server) Instance(ctx context.Context) (string, error) {
	rows, err := s.queryOnce(ctx, "SELECT @@hostname, @@port, @@datadir")
	if err != nil {
		return "", err
	}
	return s.ID + " " + strings.Join(rows[0], " "), nil
}

var qualifiedTable = regexp.MustCompile("(?:from|join|\\() ?(" + namePattern + `\.` + namePattern + ")(?:[^.]|$)")

// Reads returns the tables that a query reads, also through views. It returns none if the account may
// not see the server's plan.
func (c *Conn) Reads(ctx context.Context, query string) (tables []schema.Name, err error) {
	if err := c.Exec(ctx, c.server.dialect.explain+query); err != nil && (code(err) == 0 || Transient(err)) {
		return nil, err
	}
	// A note has the query as the server has rewritten it.
	err = c.scan(ctx, "SHOW WARNINGS", func(row []string) {
		for _, match := range qualifiedTable.FindAllStringSubmatch(row[2], -1) {
			names := unquoteNames(match[1])
			tables = append(tables, schema.Name{Database: names[0], Table: names[1]})
		}
	})
	return tables, err
}
