// Package plumline keeps a Greenplum or PostgreSQL database an exact copy of a MySQL database.
//
// It is the one place where the stages meet. A Pipeline runs one session after another
// (pipeline.go). A session holds the lease and the connections (session.go), passes the events of
// package binlog to package apply, and schedules the copies of tables (schedule.go), which package
// snapshot reads (copy.go). Any error ends the session, and the next starts from the last commit.
package plumline
