package target

import "regexp"

// EvaluatesBy reports whether the filter or a computed column may depend on the column at place.
func (t Table) EvaluatesBy(place int) bool { return mentions(t.expressions(), t.Columns[place].Name) }

var unrepeatable = regexp.MustCompile(`(?i)\b(current_(date|time|timestamp)|localtime|localtimestamp)\b|` +
	`\b(now|(clock|statement|transaction)_timestamp|timeofday|random|gen_random_uuid|uuid_generate_v[14]|uuidv[47]|nextval|txid_current)\s*\(|` +
	`\bage\s*\([^,()]*\)`)

// Unrepeatable reports whether an expression is seen to depend on the time or on chance.
func Unrepeatable(sql string) bool { return unrepeatable.MatchString(sql) }
