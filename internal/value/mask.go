package value

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

// Redacted stands for every value of a redacted column.
const Redacted = "***"

// A Masker masks the values of one column. It belongs to one goroutine.
type Masker struct {
	mac       hash.Hash // nil to redact
	text, sum []byte
}

// NewMasker returns nil for no mask.
func NewMasker(m schema.Mask) (*Masker, error) {
	switch {
	case m.With == "":
		return nil, nil
	case m.With != schema.Hash:
		return &Masker{}, nil
	case m.Key == "":
		return nil, errors.New("the key of its mask is not known")
	}
	return &Masker{mac: hmac.New(sha256.New, []byte(m.Key))}, nil
}

// Append appends the Field that stands for a value, which is given as the target's input text.
func (m *Masker) Append(dst, text []byte) []byte {
	if m.mac == nil {
		return change.AppendValue(dst, []byte(Redacted))
	}
	m.mac.Reset()
	m.mac.Write(text)
	m.sum = m.mac.Sum(m.sum[:0])
	return hex.AppendEncode(change.AppendMarker(dst, 2*sha256.Size), m.sum)
}

// mask replaces the column's field, which starts at start and ends out. A hash cannot follow a
// Patch, so that one is emptied.
func (c *column) mask(out []byte, start int) []byte {
	m, f := c.masker, change.Field(out[start:])
	switch {
	case f.IsNull():
		return out
	case m.mac == nil:
	case f.IsPatch():
		return change.AppendMarker(change.AppendMarker(out[:start], change.Patch), 0)
	default:
		m.text = appendText(m.text[:0], c.form, f.Value())
	}
	return m.Append(out[:start], m.text)
}
