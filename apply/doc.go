// Package apply writes a source's events to the target.
//
// The Applier is one goroutine, and it alone changes the state of a table. It reduces the rows of
// whole source transactions to the last image per key (reduce.go), merges them (merge.go), replays
// the foreign-key actions that a binlog leaves out (cascade.go) and schema changes (schema.go), and
// commits all that with the position (commit.go). Others reach it through Do, which runs their
// work at a commit boundary (hold.go).
//
// While a table is being copied, its changes are collected on the target instead (collect.go). A
// Job loads a shadow table (job.go), replays what was collected onto it (replay.go), reads again
// the rows that replay cannot vouch for (doubt.go), and publishes it (publish.go).
package apply
