package load

import (
	"testing"

	"github.com/plumline/plumline/internal/schema"
)

func TestFitNoticesWhatTheTargetWouldChange(t *testing.T) {
	decimals, words := schema.Column{Kind: schema.Decimal, Length: 30, Scale: 4}, schema.Column{Kind: schema.Text}
	moments := schema.Column{Kind: schema.DateTime, Scale: 6}
	const refused = "refused"
	for _, c := range []struct {
		from            schema.Column
		to, value, want string
	}{
		{decimals, "numeric(9,2)", "1.2500", "1.2500"},
		{decimals, "decimal(9,2) unsigned", "1.2510", "about 1.25"},
		{decimals, "int(11)", "-12.0000", "-12"},
		{decimals, "bigint", "12.5000", "about 13"},
		{decimals, "double precision", "0.1000", "0.1000"},
		{decimals, "real", "16777217.0000", "about 16777217.0000"},
		{schema.Column{Kind: schema.BigInt}, "double", "9007199254740993", "about 9007199254740993"},
		{words, "numeric(9,2)", "1e-3", "about 0.00"},
		{words, "character varying(2)", "éé", "éé"},
		{words, "character varying(2)", "ab ", refused},
		{moments, "timestamp(3) without time zone", "2024-01-01 10:00:00.120000", "2024-01-01 10:00:00.120000"},
		{moments, "datetime(0)", "2024-01-01 10:00:00.000001", "about 2024-01-01 10:00:00.000001"},
		{moments, "date", "2024-01-10 00:00:00", "2024-01-10 00:00:00"},
		{moments, "date", "2024-01-10 10:00:00", "about 2024-01-10"},
	} {
		f := newFit(&c.from, schema.StoredColumn{Name: "c", Type: c.to}, new(int64))
		kept, err := f.check([]byte(c.value))
		got := string(kept)
		if err != nil {
			got = refused
		} else if *f.rounded > 0 {
			got = "about " + got
		}
		if got != c.want || f.sure() {
			t.Errorf("%s into %s: got %s, want %s; taken for sure: %t", c.value, c.to, got, c.want, f.sure())
		}
	}
}
