// Package ddl keeps the source's table definitions as of a binlog position, and turns each logged
// statement into change.Schema steps. It does no I/O: what only a server knows comes in through
// Server.
//
// A statement is split into tokens as the server split it (lex.go) and classed by its leading
// keywords (command.go). Each clause of a CREATE or ALTER TABLE goes to the TiDB parser by itself
// (clause.go), after a pre-pass has lifted out what that parser lacks or reads in its own way:
// types, literals, character sets, table options and partitions. A draft applies the clauses in the
// server's order (draft.go), and exact.go decides whether the rows kept their values. Whatever is
// not understood leaves the definition unknown and asks for a new copy.
//
// Definitions differ from those read from information_schema only in these ways:
//   - Expressions, partition bounds and floating-point defaults are in no fixed spelling.
//   - A default that the server stores in a doubtful way is Unknown, and a literal in parentheses
//     counts as that literal.
//   - Indexes that are not unique are in no fixed order. No catalog shows which of them the server
//     made for a foreign key, so for a table that was read from one, their names decide.
//   - A table created without ENGINE is taken for InnoDB, since the binlog does not say.
package ddl
