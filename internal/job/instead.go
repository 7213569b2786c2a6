package job

import (
	"cmp"
	"strings"
)

// transformers gives the nearest feature to each of DataX's.
var transformers = map[string]string{
	"dx_substr":  "write SUBSTRING(name, start + 1, length) in the reader's column list",
	"dx_pad":     "write LPAD or RPAD in the reader's column list",
	"dx_replace": "write INSERT(name, start + 1, length, text) in the reader's column list, or use a mask rule in a config",
	"dx_filter":  "write the opposite condition in the reader's where",
	"dx_digest":  "write MD5(name) or SHA1(name) in the reader's column list, or use a mask rule with hash in a config",
}

func insteadOfTransformer(name string) string {
	return cmp.Or(transformers[name], "write an SQL expression in the reader's column list, or use mask and filter rules in a config")
}

// insteadOfUnit gives the nearest feature to a component of DataY.
func insteadOfUnit(name string) string {
	switch {
	case name == "MySQLBinlogInput" || name == "PostgresCDCInput":
		return "`plumline run --source URL --target URL` follows the changes of MySQL and PostgreSQL"
	case strings.HasSuffix(name, "Input") || strings.HasPrefix(name, "Http"):
		return "StreamJdbcInput and SqlInput read MySQL, MariaDB and PostgreSQL"
	case strings.HasSuffix(name, "Output") || strings.HasSuffix(name, "Write") || strings.HasSuffix(name, "Load"):
		return "StreamJdbcOutput writes MySQL, MariaDB, PostgreSQL and Greenplum"
	}
	return "shape the rows in the sql of a SqlInput, or with mask and filter rules in a config"
}
