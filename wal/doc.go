// Package wal turns the pgoutput stream of a PostgreSQL slot into change.Events: committed
// transactions, whole and in order, each ended by a Commit.
//
// The stream shows rows and truncations, and no schema change. Those are found by comparing the
// catalog with the definitions that the stream has announced (compare.go), at two occasions:
//
//	a survey reads all tables, every second or when asked, and is taken in once the stream has
//	reached the end that the WAL had then (survey.go)
//
//	a Relation message, which precedes a table's first row after any change, has that table looked
//	up at once. The catalog may be far ahead, so only what the message bears out is taken in (route.go)
//
// What is not sure to keep every value leads to a Recopy.
package wal
