// Package source talks to a MySQL or MariaDB server.
//
// ParseURL gives an Address, Open finds the Server behind it, and Server.Connect gives a Conn with
// fixed session settings. A Conn runs statements (Query, Exec, Rows), reads the catalog (Databases,
// Tables, Sizes), checks the set-up (CheckBinlog, CheckDatabase), and carries the binlog (Command,
// ReadPacket). Transient and DefinitionChanged class its errors.
//
// go-mysql does the login. After that, packets are read here and handed out without a copy.
// What differs between servers is in dialect.go.
package source
