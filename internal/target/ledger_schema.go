package target

import (
	"context"
	"fmt"
	"strconv"
)

// Format is the version of the plumline schema, the JSON in it included.
const Format = 1

// ledgerTables lists the bookkeeping tables. A transaction that writes to several of them does so
// last, and in this order, since on Greenplum an UPDATE or DELETE locks the whole table.
var ledgerTables = []struct{ name, columns, spread string }{
	{"requests", "pipeline text NOT NULL, id uuid NOT NULL, source_table text NOT NULL", "pipeline"},
	{"altered_values", `pipeline text NOT NULL, table_id bigint NOT NULL, source_table text NOT NULL,
		source_column text NOT NULL, row_key text, original bytea NOT NULL, reason text NOT NULL,
		seen_at timestamptz NOT NULL DEFAULT now(), digest uuid NOT NULL`, "digest"},
	{"rejects", `pipeline text NOT NULL, table_id bigint NOT NULL, source_table text NOT NULL, row_key text NOT NULL,
		target_column text NOT NULL, cause text NOT NULL, rejected_row json NOT NULL, seen_at timestamptz NOT NULL DEFAULT now()`, "table_id"},
	{"copy_steps", "pipeline text NOT NULL, copy bigint NOT NULL, step text NOT NULL", "copy"},
	{"table_states", `pipeline text NOT NULL, id bigint NOT NULL, phase text NOT NULL, state text NOT NULL,
		PRIMARY KEY (pipeline, id)`, "id"},
	{"pipelines", `name text PRIMARY KEY, instance text NOT NULL, epoch bigint NOT NULL, batch bigint NOT NULL,
		position text, as_of timestamptz, databases text`, "name"},
	{"format", "version integer NOT NULL", "version"},
}

// stateJSON reads a table's state. A label may hold NUL, which the json operators refuse.
const stateJSON = `replace(state, '\u0000', '\ufffd')::json`

// ledgerViews lets every role read plumline.tables, so the key of a rejected row is taken out.
const ledgerViews = `
CREATE INDEX altered_values_digest ON plumline.altered_values (digest);
CREATE VIEW plumline.tables AS
	SELECT t.pipeline, concat(s#>>'{name,database}', '.', s#>>'{name,table}') AS name,
		s#>>'{destination,schema}' AS target_schema, s#>>'{destination,table}' AS target_table,
		CASE t.phase WHEN '' THEN 'skipped' ELSE t.phase END AS state, a.as_of, now() - a.as_of AS age, regexp_replace(s->>'reason', '«.*»', '«…»') AS reason
	FROM (SELECT pipeline, phase, ` + stateJSON + ` AS s FROM plumline.table_states) t
	JOIN plumline.pipelines p ON p.name = t.pipeline,
	LATERAL (SELECT CASE WHEN t.phase = 'live' THEN p.as_of ELSE (s->>'as_of')::timestamptz END AS as_of) a
	WHERE t.phase <> '' OR (s#>>'{destination,table}') IS NOT NULL;
CREATE VIEW plumline.columns AS
	SELECT pipeline, s#>>'{name,database}' AS source_database, s#>>'{name,table}' AS source_table,
		c->>'source' AS source_column, s#>>'{destination,schema}' AS target_schema,
		s#>>'{destination,table}' AS target_table, c->>'name' AS target_column
	FROM (SELECT pipeline, ` + stateJSON + ` AS s, json_array_elements(` + stateJSON + `#>'{destination,columns}') AS c
		FROM plumline.table_states WHERE phase NOT IN ('', 'dropped')) t;
GRANT USAGE ON SCHEMA plumline TO PUBLIC;
GRANT SELECT ON plumline.tables TO PUBLIC`

// HasLedger reports whether the plumline schema is set up. It refuses one of a later format.
func (c *Conn) HasLedger(ctx context.Context) (bool, error) {
	if exists, err := c.Exists(ctx, "plumline", "format"); err != nil || !exists {
		return false, err
	}
	row, err := c.Row(ctx, "SELECT version FROM plumline.format")
	if err != nil {
		return false, fmt.Errorf("target %s: reading schema plumline: %w; use the role that owns it, or a member of that role", c.Address, err)
	}
	if version, _ := strconv.Atoi(row[0]); version != Format {
		return false, fmt.Errorf("schema plumline on target %s has format %s, and this release reads format %d; upgrade Plumline", c.Address, row[0], Format)
	}
	return true, nil
}

// setUpLedger makes the plumline schema unless it exists.
func (c *Conn) setUpLedger(ctx context.Context) error {
	c.Begin()
	c.Queue(LockSchemas)
	ready, err := c.HasLedger(ctx)
	if err != nil {
		return err
	}
	if !ready {
		if err := c.MakeSchema(ctx, "plumline"); err != nil {
			return err
		}
		for _, t := range ledgerTables {
			c.Queuef("CREATE TABLE plumline.%s (%s)%s%s", t.name, t.columns, c.heap(), c.Distributed(t.spread))
		}
		c.Queue(ledgerViews)
		c.Queuef("INSERT INTO plumline.format VALUES (%d)", Format)
	}
	return c.Commit(ctx)
}

// MakeSchema creates a schema unless it exists, in the open transaction.
func (c *Conn) MakeSchema(ctx context.Context, name string) error {
	row, err := c.Row(ctx, `SELECT (SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = `+Literal(name)+`),
		has_database_privilege(current_database(), 'CREATE'), current_database(), current_user`)
	switch {
	case err != nil || row[0] == "t":
		return err
	case row[0] == "f":
		return fmt.Errorf("target %s may not create tables in schema %s; run GRANT USAGE, CREATE ON SCHEMA %s TO %s",
			c.Address, name, Quote(name), Quote(row[3]))
	case row[1] == "f":
		return fmt.Errorf("target %s may not create schema %s; run GRANT CREATE ON DATABASE %s TO %s",
			c.Address, name, Quote(row[2]), Quote(row[3]))
	}
	c.Queue("CREATE SCHEMA " + Quote(name))
	return nil
}

// Exists reports whether a schema has a relation of the given name.
func (c *Conn) Exists(ctx context.Context, schema, name string) (bool, error) {
	rows, err := c.Query(ctx, `SELECT 1 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE nspname = `+Literal(schema)+` AND relname = `+Literal(name))
	return len(rows) > 0, err
}

// LockSchemas is a statement that keeps pipelines from creating one schema at the same time.
var LockSchemas = fmt.Sprintf("SELECT pg_advisory_xact_lock(%d, 0)", lockClass)
