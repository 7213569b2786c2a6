package dbtest

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// PostgresConn is a connection to a target.
type PostgresConn struct{ *pgx.Conn }

// ConnectPostgres opens a connection that prints instants in UTC.
func ConnectPostgres(url string) (*PostgresConn, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.ConnectTimeout = time.Minute
	config.RuntimeParams["timezone"] = "UTC"
	conn, err := pgx.ConnectConfig(context.Background(), config)
	if err != nil {
		return nil, err
	}
	return &PostgresConn{conn}, nil
}

// Run executes one or more statements, as one transaction unless they say otherwise.
func (c *PostgresConn) Run(script string) error {
	return c.PgConn().Exec(context.Background(), script).Close()
}

// Rows returns the last statement's result as the server printed it, with [Null] for NULL.
func (c *PostgresConn) Rows(query string) ([][]string, error) {
	results, err := c.PgConn().Exec(context.Background(), query).ReadAll()
	if err != nil || len(results) == 0 {
		return nil, err
	}
	var rows [][]string
	for _, values := range results[len(results)-1].Rows {
		row := make([]string, len(values))
		for i, v := range values {
			if row[i] = string(v); v == nil {
				row[i] = Null
			}
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// Close closes the connection.
func (c *PostgresConn) Close() { _ = c.Conn.Close(context.Background()) }

// runPostgres executes each script by itself, since CREATE DATABASE and the like refuse a transaction.
func runPostgres(url string, scripts ...string) error {
	c, err := ConnectPostgres(url)
	if err != nil {
		return err
	}
	defer c.Close()
	for _, script := range scripts {
		if err := c.Run(script); err != nil {
			return err
		}
	}
	return nil
}

func quoteLiteral(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }
