package verify

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
)

// canonicalJSON gives two documents the same text if they are equal as jsonb. Both servers print
// members in the same order and with the same spacing, so only numbers and odd strings need work.
func canonicalJSON(scratch, v []byte) []byte {
	v = storableText(nil, v)
	out := scratch
	for len(v) > 0 {
		n := 1
		switch b := v[0]; {
		case b == '"':
			out, n = appendString(out, v)
		case b == '-' || isDigit(b):
			for n < len(v) && (isDigit(v[n]) || strings.IndexByte(".eE+-", v[n]) >= 0) {
				n++
			}
			out = appendNumber(out, v[:n])
		default:
			out = append(out, b)
		}
		v = v[n:]
	}
	if bytes.Contains(out, replacement) {
		return sortedJSON(out)
	}
	return out
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

// appendString copies the string that starts v, and returns its size there. NUL becomes U+FFFD.
// Some sources leave the line breaks in base64 unescaped.
func appendString(out, v []byte) (_ []byte, size int) {
	const escapedNUL = `\u0000`
	done := 0
	for i := 1; i < len(v); i++ {
		switch v[i] {
		case '"':
			return append(out, v[done:i+1]...), i + 1
		case '\n':
			out, done = append(append(out, v[done:i]...), `\n`...), i+1
		case '\\':
			if bytes.HasPrefix(v[i:], []byte(escapedNUL)) {
				out, done = append(append(out, v[done:i]...), replacement...), i+len(escapedNUL)
			}
			i++
		}
	}
	return append(out, v[done:]...), len(v)
}

// appendNumber writes a number without an exponent, needless zeros or the sign of zero.
func appendNumber(out, number []byte) []byte {
	const largestExponent = 400 // beyond any double
	if at := bytes.IndexAny(number, "eE"); at >= 0 {
		exponent, err := strconv.Atoi(string(number[at+1:]))
		if err != nil || max(exponent, -exponent) > largestExponent {
			return append(out, number...)
		}
		mantissa, negative := bytes.CutPrefix(number[:at], []byte("-"))
		whole, fraction, _ := strings.Cut(string(mantissa), ".")
		zeros := strings.Repeat("0", max(exponent, -exponent))
		digits, point := "0"+zeros+whole+fraction+zeros, 1+len(zeros)+len(whole)+exponent
		if number = trimDecimal(nil, []byte(digits[:point]+"."+digits[point:])); negative {
			number = append([]byte("-"), number...)
		}
	}
	if number = trimFraction(nil, number); string(number) == "-0" {
		number = number[1:]
	}
	return append(out, number...)
}

// sortedJSON orders members anew, since U+FFFD in a key moves its member on the target.
func sortedJSON(text []byte) []byte {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var document any
	if decoder.Decode(&document) != nil {
		return text
	}
	sorted, err := json.Marshal(document)
	if err != nil {
		return text
	}
	return sorted
}
