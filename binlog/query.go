package binlog

import "github.com/plumline/plumline/internal/ddl"

// A query is a statement's event taken apart.
type query struct {
	// failed says that the statement ended with an error, after it had some effect.
	failed                  bool
	settings, database, sql []byte
}

func parseQuery(kind eventType, body []byte, z *inflater) (q query, err error) {
	c := cursor{rest: body}
	c.take(8) // the connection and the duration
	databaseSize := c.fixed(1)
	q.failed = c.fixed(2) != 0
	q.settings = c.take(c.fixed(2))
	q.database = c.take(databaseSize)
	c.take(1)
	if q.sql, err = c.rest, c.err; err == nil && kind == zippedQueryEvent {
		q.sql, err = z.inflate(q.sql)
	}
	return q, err
}

// The codes of the settings that are logged with a statement.
const (
	settingOptions           = 0
	settingSQLMode           = 1
	settingCharsets          = 4
	settingTimeZone          = 5
	settingCatalog           = 6
	settingInvoker           = 11
	settingDatabases         = 12
	settingExplicitDefaults  = 16
	settingUTF8MB4Collation  = 18
	settingAlterPhase        = 130
	settingCharsetCollations = 131
)

// otherSettings gives the sizes of the settings that are of no interest and have a fixed one.
var otherSettings = map[uint64]uint64{3: 4, 7: 2, 8: 2, 9: 8, 10: 4, 13: 3, 17: 8, 19: 1, 20: 1, 128: 3, 129: 8}

// statement reads the settings up to the first unknown one, as a replica does: they have no lengths,
// and newer ones come last.
func (f *facts) statement(q query) ddl.Statement {
	s := ddl.Statement{SQL: q.sql, Database: string(q.database), ClientCharset: "utf8mb4", ExplicitTimestampDefaults: f.explicitDefaults}
	for c := (cursor{rest: q.settings}); len(c.rest) > 0; {
		switch code := c.fixed(1); code {
		case settingOptions:
			const explicitDefaults = 1 << 24
			if options := c.fixed(4); f.MariaDB && f.Version >= 101000 {
				s.ExplicitTimestampDefaults = options&explicitDefaults != 0
			}
		case settingSQLMode:
			s.SQLMode = c.fixed(8)
		case settingCharsets:
			s.ClientCharset = f.collations[c.fixed(2)].charset
			c.take(2)
			s.ServerCollation = f.collations[c.fixed(2)].name
		case settingTimeZone:
			s.TimeZone = string(c.short())
		case settingCatalog:
			c.short()
		case settingInvoker:
			c.short()
			c.short()
		case settingDatabases:
			const tooManyToList = 254
			for range c.fixed(1) % tooManyToList {
				c.skipTerminated()
			}
		case settingExplicitDefaults:
			s.ExplicitTimestampDefaults = c.fixed(1) != 0
		case settingUTF8MB4Collation:
			s.UTF8MB4Collation = f.collations[c.fixed(2)].name
		case settingAlterPhase:
			const commitOrRollback = 4 | 8
			if c.fixed(1)&commitOrRollback != 0 {
				c.take(8)
			}
		case settingCharsetCollations:
			for range c.fixed(1) {
				c.take(2)
				if chosen := f.collations[c.fixed(2)]; chosen.charset == "utf8mb4" {
					s.UTF8MB4Collation = chosen.name
				}
			}
		default:
			size, known := otherSettings[code]
			if !known {
				return s
			}
			c.take(size)
		}
	}
	return s
}
