package dbtest

// Options are the ways in which a server differs from its defaults.
type Options struct {
	// Durable keeps fsync and the other defaults that tests give up for speed.
	Durable bool
	// TLS makes the server refuse TCP connections in the clear. Its certificate, for 127.0.0.1, is in CAFile.
	TLS bool
	// TimeZone is a name such as "Europe/Berlin".
	TimeZone string
	// Settings are "name=value", as in the server's configuration file. They win over the harness's own.
	Settings []string

	// GTID turns GTIDs on for MySQL. MariaDB always has them.
	GTID bool
	// NoBinlog turns a source's binary log off.
	NoBinlog bool
	// LowerCaseTableNames sets lower_case_table_names=1, which MySQL needs to know when it is initialised.
	LowerCaseTableNames bool
}
