// Package binlog turns the binary log of a MySQL or MariaDB server into change.Events: committed
// transactions only, whole and in order, each ended by a Commit with its full position.
//
// Start gives a first position, Open checks that a position can be served, and Stream.Run follows the
// log from there. Stream.Observe brings definitions that were read from the server into the sequence,
// at a point where they are known to hold. WaitVisible and OpenView relate a SELECT to the log.
//
// An event passes through four parts:
//
//	dump       reads it from the server, verifies its checksum and knows its 64-bit offset
//	assembler  spools it with the rest of its transaction, and settles savepoints and compression
//	decoder    turns the finished transaction into rows and schema steps, by the ddl.Catalog
//	output     gathers those into blocks for the queue
//
// A scan is a second, short-lived dump with an assembler of its own. It answers questions about a
// stretch of the log, such as whether any statement there names a table.
package binlog
