package main

import "strings"

// customers is what the rules are measured on: four tables, each with inserts, updates and deletes.
var customers = workload{n: 400_000, changes: 3, share: 4,
	before: inFour(`CREATE TABLE t# (id INT PRIMARY KEY, status VARCHAR(8), total DECIMAL(12,2), at DATETIME, email VARCHAR(60), note VARCHAR(80));
INSERT INTO t# SELECT i, ELT(1 + i % 4, 'new', 'paid', 'sent', 'void'), i / 7, '2024-01-01' + INTERVAL i SECOND, CONCAT(LEFT(MD5(i), 12), '@example.com'), SHA1(i) FROM numbers`),
	work: inFour(`INSERT INTO t# SELECT id + @n, status, total, at, email, note FROM t# WHERE id < @n / 4;
UPDATE t# SET total = total + 1 WHERE id < @n / 4; DELETE FROM t# WHERE id BETWEEN @n / 2 AND 3 * @n / 4`),
}

func inFour(sql string) string {
	var all []string
	for _, i := range []string{"1", "2", "3", "4"} {
		all = append(all, strings.ReplaceAll(sql, "#", i))
	}
	return strings.Join(all, ";")
}

var rules = [][2]string{
	{"excluded column", "exclude_columns: [note]"},
	{"hash and redact", "mask: [{column: email, with: hash}, {column: note, with: redact}]"},
	{"filter", `filter: "status <> 'void'"`},
	{"computed column", "computed: [{name: gross, sql: total * 1.2}]"},
	{"shards", "into: shop.customers, origin_column: shard"},
	{"mark, with stamps", "on_delete: mark, commit_time_column: changed_at, operation_column: change"},
	{"ignore deletes", "on_delete: ignore"},
}

// measureShaping times each rule beside none. plumline verify checks these results.
func measureShaping(b *bench) ([]result, error) {
	variants := make([]variant, len(rules))
	for i, rule := range rules {
		variants[i] = variant{rule[0], func(p *pipeline) error {
			p.equal = p.command("verify")
			return p.configure("mask_key: a key for the benchmark\ntables: [{match: '*', " + rule[1] + "}]")
		}}
	}
	return b.compareVariants("no rule", variants)
}

// A variant changes a pipeline before it runs.
type variant struct {
	name   string
	adjust func(*pipeline) error
}

// compareVariants runs the customers under each variant, with a plain pipeline for the baseline.
func (b *bench) compareVariants(plain string, variants []variant) (results []result, err error) {
	w := customers
	w.name = plain
	baseline, err := b.runWorkload(w, func(*pipeline) error { return nil })
	for _, v := range variants {
		if w.name = v.name; err != nil || !b.only.MatchString(v.name) {
			continue
		}
		var more []result
		more, err = b.runWorkload(w, v.adjust)
		for i, r := range more {
			r.count, r.baselineName, r.baseline = 4*r.count, plain, baseline[i].wall
			results = append(results, r)
		}
	}
	return results, err
}
