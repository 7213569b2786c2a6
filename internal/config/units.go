package config

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Bytes is a size.
type Bytes int64

// The binary units of size.
const (
	KiB Bytes = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

var (
	quantity  = regexp.MustCompile(`^(\d+(?:\.\d+)?) *([a-z]+)$`)
	sizeUnits = map[string]Bytes{
		"b": 1, "kib": KiB, "mib": MiB, "gib": GiB, "tib": TiB, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
	}
)

// parseBytes wants a unit, since a bare 64 is more likely meant as MiB than as bytes.
func parseBytes(text string) (Bytes, error) {
	if text == "0" {
		return 0, nil
	}
	if m := quantity.FindStringSubmatch(strings.ToLower(text)); m != nil && sizeUnits[m[2]] != 0 {
		n, err := strconv.ParseFloat(m[1], 64)
		if n *= float64(sizeUnits[m[2]]); err == nil && n < math.MaxInt64 {
			return Bytes(n), nil
		}
	}
	return 0, errors.New("must be a size with its unit, such as 64MiB or 50GiB")
}

// String rounds the size to three or four digits.
func (b Bytes) String() string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	n := float64(b)
	for n >= 1024 && len(units) > 1 {
		n, units = n/1024, units[1:]
	}
	return strings.TrimSuffix(strconv.FormatFloat(n, 'f', 1, 64), ".0") + " " + units[0]
}

// parseDuration is time.ParseDuration with spaces and days.
func parseDuration(text string) (time.Duration, error) {
	text = strings.ReplaceAll(text, " ", "")
	if days, ok := strings.CutSuffix(text, "d"); ok {
		if n, err := strconv.ParseUint(days, 10, 16); err == nil {
			return time.Duration(n) * 24 * time.Hour, nil
		}
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		return 0, errors.New("must be a time with its unit, such as 500ms, 30s, 12h or 7d")
	}
	return d, nil
}
