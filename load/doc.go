// Package load writes the rows of one-time loads to PostgreSQL, Greenplum or MySQL.
//
// A Job fills one table from one or more inputs, in one transaction of one connection: the SQL before,
// the rows, the SQL after and the watermarks. Its inputs are read side by side, into batches that take
// turns on that connection. Each batch goes in whole, behind a savepoint. Only if the target refuses
// it is it halved, until the rows at fault are found.
package load
