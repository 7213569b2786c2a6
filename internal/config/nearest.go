package config

import "strings"

// Nearest returns the key that name is most likely a slip for, or "" if none is close.
// A key also counts as close if its last part is, since a setting is easily put in the wrong section.
func Nearest(name string, keys []string) string {
	best, least := "", len(name)/3+2
	for _, key := range keys {
		_, last, _ := strings.Cut(key, ".")
		d := distance(name, key)
		if last != "" {
			d = min(d, distance(name, last))
		}
		if d < least {
			best, least = key, d
		}
	}
	return best
}

// distance is the Levenshtein distance.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
