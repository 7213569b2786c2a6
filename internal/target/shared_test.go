package target

import "testing"

func TestCoveringHoldsBothTypes(t *testing.T) {
	for _, c := range [][3]string{
		{"integer", "bigint", "bigint"},
		{"bigint", "numeric(20,0)", "numeric(20,0)"},
		{"integer", "numeric(6,2)", "numeric(12,2)"},
		{"numeric(10,0)", "numeric(6,4)", "numeric(14,4)"},
		{"numeric", "numeric(6,4)", "numeric"},
		{"character varying(9)", "character varying(10)", "character varying(10)"},
		{"character varying(9)", "text", "text"},
		{"character varying(9)", "character varying", "text"},
		{"character varying(90)", "integer", "text"},
		{"date", "timestamp without time zone", "timestamp without time zone"},
		{"date", "timestamp with time zone", "text"},
		{"real", "double precision", "text"},
		{"bit(4)", "bit(8)", "text"},
	} {
		if a, b := covering(c[0], c[1]), covering(c[1], c[0]); a != c[2] || b != c[2] {
			t.Errorf("%s and %s give %s and %s, want %s", c[0], c[1], a, b, c[2])
		}
	}
}
