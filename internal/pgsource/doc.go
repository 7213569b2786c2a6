// Package pgsource is the driver for a PostgreSQL source: connections, the catalog, the publication
// and slot, and reading rows.
//
// Rows leave the server by binary COPY, whose tuples are change.Rows already. A column whose type
// the target does not have, or has under another OID, goes by its text.
//
// Errors that a retry may cure are source.Transient. None wraps a pgconn.PgError, which package
// target would take for one of its own.
package pgsource
