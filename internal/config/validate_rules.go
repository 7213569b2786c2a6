package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/schema"
)

func (c *Config) checkShaping(p *problems) {
	p.oneOf("new_tables", c.NewTables, "add", "ignore")
	p.oneOf("new_columns", c.NewColumns, "add", "ignore")
	p.require(c.MaskKey == "" || len(c.MaskKey) >= 16, "mask_key", "must have at least 16 characters; try `openssl rand -hex 16`")
	p.require(!slices.Contains(c.Grant, ""), "grant", "has an empty name")
	for key, patterns := range map[string][]string{"include": c.Include, "exclude": c.Exclude} {
		for _, pattern := range patterns {
			p.tablePattern(key, pattern)
		}
	}
}

func (c *Config) checkRule(p *problems, prefix string, r Rule) {
	p.tablePattern(prefix+"match", r.Match)
	p.require(r.Source == "" || r.Source == c.SourceName || slices.ContainsFunc(c.Sources, func(s Source) bool { return s.Name == r.Source }),
		prefix+"source", "must be the name of one of sources")
	p.require(!slices.Contains(r.Grant, ""), prefix+"grant", "has an empty name")
	for i, override := range r.Types {
		key := fmt.Sprintf("%stypes[%d]", prefix, i)
		p.require((override.Column != "") != (override.Type != "") && override.As != "", key, "needs both column and as, or both type and as")
		p.oneOf(key+".type", strings.ToLower(override.Type), "tinyint", "smallint", "mediumint", "int", "bigint", "year", "decimal", "float", "double",
			"char", "varchar", "text", "date", "datetime", "timestamp", "time", "json")
	}
	p.patterns(prefix+"columns", r.Columns)
	p.patterns(prefix+"exclude_columns", r.ExcludeColumns)
	for i, m := range r.Mask {
		key := fmt.Sprintf("%smask[%d]", prefix, i)
		p.require(m.Column != "" && m.With != "", key, "needs both column and with")
		p.pattern(key+".column", m.Column)
		p.oneOf(key+".with", m.With, schema.Hash, schema.Redact)
		p.require(m.With != schema.Hash || c.MaskKey != "", key, "needs a key for its hash; set mask_key, mask_key_file or "+Variable("mask_key"))
	}
	for i, rename := range r.Rename {
		key := fmt.Sprintf("%srename_columns[%d]", prefix, i)
		p.require(rename.Column != "" && rename.To != "", key, "needs both column and to")
		p.identifier(key+".to", rename.To)
	}
	r.RowRules.check(p, prefix)
}

func (r RowRules) check(p *problems, prefix string) {
	if r.Into != "" {
		in, table, _ := strings.Cut(r.Into, ".")
		p.require(in != "" && table != "" && !strings.Contains(in, "*") && (table == "*" || !strings.Contains(table, "*")),
			prefix+"into", "must be schema.table, or schema.* to keep each table's name")
		p.schemaName(prefix+"into", in)
		p.identifier(prefix+"into", in)
		p.identifier(prefix+"into", table)
	}
	p.oneOf(prefix+"on_delete", r.OnDelete, "delete", schema.Mark, schema.Ignore)
	p.identifier(prefix+"origin_column", r.OriginColumn)
	p.identifier(prefix+"commit_time_column", r.CommitTimeColumn)
	p.identifier(prefix+"operation_column", r.OperationColumn)
	p.expression(prefix+"filter", r.Filter)
	for i, column := range r.Computed {
		key := fmt.Sprintf("%scomputed[%d]", prefix, i)
		p.require(column.Name != "" && column.SQL != "", key, "needs both name and sql")
		p.identifier(key+".name", column.Name)
		p.expression(key+".sql", column.SQL)
		p.expression(key+".type", column.Type)
	}
}

func (p *problems) identifier(key, name string) {
	p.require(len(name) <= 63, key, "has a name of more than 63 bytes")
}

var (
	quotedSQL = regexp.MustCompile(`(?s)\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"`)
	// fickle finds what would give a row one result when it is copied, and another when it is verified.
	fickle = regexp.MustCompile(`(?i)\b(select|current_(date|time|timestamp)|localtime(stamp)?)\b|` +
		`\b(now|random|nextval|timeofday|gen_random_uuid|uuid_generate_v[14]|(clock|statement|transaction)_timestamp)\s*\(|\bage\s*\([^,()]*\)`)
)

// expression allows what stays one expression when it is put in brackets, and depends on its row alone.
func (p *problems) expression(key, sql string) {
	bare, depth := quotedSQL.ReplaceAllString(sql, " "), 0
	for i := 0; i < len(bare) && depth >= 0; i++ {
		switch bare[i] {
		case '(':
			depth++
		case ')':
			depth--
		}
	}
	p.require(depth == 0 && !strings.ContainsAny(bare, `;'"$`+"\x00") && !strings.Contains(bare, "--") && !strings.Contains(bare, "/*"),
		key, "must be one SQL expression, with its quotes and brackets closed, and no semicolon, comment or dollar quote")
	p.require(!fickle.MatchString(bare), key, "must depend on its row alone, not on the time, chance or a subquery; use a view for that")
}
