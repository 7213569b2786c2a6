package snapshot

import (
	"slices"
	"strconv"

	"github.com/plumline/plumline/internal/schema"
)

// A numberLine gives the values of a key's leading integer places from 0 up, in index order.
type numberLine struct {
	part part
	// flip turns a value's bits into its place, and back.
	flip uint64
}

func numberLineOf(k *key) (numberLine, bool) {
	line := numberLine{part: k.parts[0]}
	if !line.part.Unsigned {
		line.flip = 1 << 63
	}
	if line.part.descending {
		line.flip = ^line.flip
	}
	return line, isInteger(line.part.Kind) && k.cuttable() // a cut is what makes a wrong estimate harmless
}

func isInteger(kind schema.Kind) bool {
	return slices.Contains([]schema.Kind{schema.TinyInt, schema.SmallInt, schema.MediumInt, schema.Int, schema.BigInt}, kind)
}

func (l numberLine) place(literal string) (uint64, error) {
	if l.part.Unsigned {
		n, err := strconv.ParseUint(literal, 10, 64)
		return n ^ l.flip, err
	}
	n, err := strconv.ParseInt(literal, 10, 64)
	return uint64(n) ^ l.flip, err
}

func (l numberLine) compare(operator string, place uint64) string {
	if l.part.Unsigned {
		return l.part.compare(operator, strconv.FormatUint(place^l.flip, 10))
	}
	return l.part.compare(operator, strconv.FormatInt(int64(place^l.flip), 10))
}

// fit searches for a width, up to limit, that holds about the wanted rows. It is 0 if every width
// holds far too few or far too many.
func fit(want, density float64, limit uint64, estimate func(width uint64) (float64, error)) (uint64, error) {
	// Widths up to low are too small, and those above high too large.
	low, high, lowRows := uint64(0), limit, 0.0
	guess := want / density
	for step := 0; low < high; step++ {
		width := high
		if guess < float64(high) {
			width = min(high, max(low+1, uint64(guess)))
		}
		rows, err := estimate(width)
		switch {
		case err != nil:
			return 0, err
		case rows > 1.25*want:
			high = width - 1
		case rows >= 0.8*want || width == limit:
			return width, nil
		default:
			low, lowRows = width, rows
		}
		// Proportion hits at once where the keys are even. Elsewhere, gallop and then halve.
		switch guess = float64(width) * want / max(1, rows); {
		case step < 2:
		case high == limit:
			guess = max(guess, 16*float64(width))
		default:
			guess = float64(low + (high-low)/2)
		}
		// Estimates jump where the server stops counting and starts guessing; do not chase the edge.
		if lowRows >= want/4 && high-low <= low/16 || step > 100 {
			break
		}
	}
	if lowRows < want/4 {
		return 0, nil
	}
	return low, nil
}
