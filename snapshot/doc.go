// Package snapshot reads a source table's rows and hands them to a sink as COPY tuples.
//
// A Copier reads a keyed table in key ranges, called chunks, over several connections. Each chunk is
// one SELECT with a read view of its own, and one call of the sink. The sink records the chunks that
// it has committed, and a later Copy reads only what lies between them. ReadView reads in one
// statement instead, inside a transaction that the caller controls. Select reads what a one-time load
// asks for: some rows and columns of a table, a view or a query.
//
// Two rules make the chunks partition the table exactly. Each bound is the key of a row, and ends one
// chunk as it starts the next. And only the source compares keys: a bound comes from a query that is
// restricted to the range it splits. Estimates decide how even the chunks are, never what they cover.
package snapshot
