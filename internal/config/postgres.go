package config

// Postgres holds the settings of a PostgreSQL source.
type Postgres struct{}

// PostgresRule holds those of its tables.
type PostgresRule struct{}

func (c *Config) checkPostgres(*problems) {}
