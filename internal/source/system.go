package source

// IsSystemDatabase reports whether a database is one of the server's own.
func IsSystemDatabase(name string) bool { return systemDatabases[name] }
