// Package plumline keeps a Greenplum or PostgreSQL database an exact copy of MySQL or PostgreSQL
// databases, and makes one-time loads.
//
// Take a [Config] from [DefaultConfig] or [LoadConfig], and give it to [New]. [Pipeline.Run] copies
// the tables and follows their changes until its context ends, [Pipeline.Snapshot] loads once, and
// [Pipeline.Status] describes either at any time. The package opens no status page, handles no
// signal and sets nothing for the whole process; docs/library.md says more.
//
// # Inside
//
// This is the one place where the stages meet. A Pipeline has a lane for each source (lane.go), which
// runs one session after another. A session holds the lease and the connections (session.go), passes
// the events of package binlog or wal to package apply, and schedules the copies of tables
// (schedule.go, copy.go). Any error ends the session, and the next starts from the last commit.
package plumline
