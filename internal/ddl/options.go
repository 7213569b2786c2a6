package ddl

import (
	"errors"
	"slices"
	"strings"
)

// tableOptions are the options of a table that bear on its definition or its rows.
type tableOptions struct {
	encoding   encoding
	convert    *encoding // CONVERT TO CHARACTER SET
	engine     string
	tablespace bool // DISCARD or IMPORT TABLESPACE
	sentry     bool // the comment by which gh-ost marks its sentry table
}

var errEngine = errors.New("its storage engine may not hold the rows that the binlog shows")

var (
	// faithfulEngines keep every row and value when a table moves between them.
	faithfulEngines = []string{"innodb", "myisam", "aria", "rocksdb", "tokudb"}
	// plainEngines start empty and hold their own rows.
	plainEngines  = append([]string{"memory", "csv", "archive"}, faithfulEngines...)
	engineAliases = map[string]string{"heap": "memory", "innobase": "innodb", "maria": "aria"}

	// idleOptions take a value, with or without an equals sign.
	idleOptions = []string{
		"ALGORITHM", "AUTOEXTEND_SIZE", "AUTO_INCREMENT", "AVG_ROW_LENGTH", "CHECKSUM", "COMPRESSION", "CONNECTION",
		"DELAY_KEY_WRITE", "ENCRYPTION", "ENGINE_ATTRIBUTE", "INSERT_METHOD", "KEY_BLOCK_SIZE", "LOCK", "MAX_ROWS",
		"MIN_ROWS", "PACK_KEYS", "PAGE_CHECKSUM", "PASSWORD", "ROW_FORMAT", "SECONDARY_ENGINE",
		"SECONDARY_ENGINE_ATTRIBUTE", "STATS_AUTO_RECALC", "STATS_PERSISTENT", "STATS_SAMPLE_PAGES", "STORAGE",
		"TABLESPACE", "TABLE_CHECKSUM", "TRANSACTIONAL",
	}
)

func (o *tableOptions) takeEngine(c *cursor) error {
	c.take("=")
	o.engine = strings.ToLower(c.next().text)
	if alias, ok := engineAliases[o.engine]; ok {
		o.engine = alias
	}
	if !slices.Contains(plainEngines, o.engine) {
		return errEngine
	}
	return nil
}

func (o *tableOptions) read(c cursor) error {
	for !c.done() {
		switch {
		case c.takeAny(",", "DEFAULT", "FORCE", "SECONDARY_LOAD", "SECONDARY_UNLOAD"), c.take("START", "TRANSACTION"),
			c.take("ENABLE", "KEYS"), c.take("DISABLE", "KEYS"), c.take("WITH", "VALIDATION"), c.take("WITHOUT", "VALIDATION"),
			o.encoding.take(&c):
		case c.take("CONVERT", "TO"):
			o.convert = &encoding{}
			if o.convert.take(&c); c.at("COLLATE") {
				o.convert.take(&c)
			}
		case c.take("DISCARD", "TABLESPACE"), c.take("IMPORT", "TABLESPACE"):
			o.tablespace = true
		case c.take("ENGINE"), c.take("STORAGE", "ENGINE"):
			if err := o.takeEngine(&c); err != nil {
				return err
			}
		case c.take("COMMENT"):
			c.take("=")
			o.sentry = c.next().text == "ghost-cut-over-sentry"
		case c.takeAny(idleOptions...), c.take("DATA", "DIRECTORY"), c.take("INDEX", "DIRECTORY"):
			c.take("=")
			c.skip()
		case c.peek(1).is("=") && !c.at("SEQUENCE"): // MariaDB lets an engine define options
			c = c[2:]
			c.skip()
		default:
			return errSyntax
		}
	}
	return nil
}
