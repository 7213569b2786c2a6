package value

import (
	"errors"
	"fmt"
	"math/bits"
	"strings"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

var (
	errNoLabel     = fmt.Errorf("%w: a value has no label", ErrShape)
	errNoTrueLabel = errors.New(`the catalog shows "?" in a label, and there is no way to read the true one`)
)

// A label is one member of an ENUM or SET.
type label struct {
	text     []byte
	doubtful bool // the catalog may have garbled it
}

func newLabels(c *schema.Column) []label {
	labels := make([]label, len(c.Labels))
	for i, text := range c.Labels {
		labels[i] = label{[]byte(text), c.LossyLabels && strings.Contains(text, "?")}
	}
	return labels
}

func (c *Codec) label(col *column, index uint64) ([]byte, error) {
	if index >= uint64(len(col.labels)) {
		return nil, errNoLabel
	}
	l := &col.labels[index]
	if l.doubtful {
		if c.TrueLabel == nil {
			return nil, errNoTrueLabel
		}
		text, err := c.TrueLabel(col.place, int(index))
		if err != nil {
			return nil, fmt.Errorf("read label %d from the source: %w", index+1, err)
		}
		*l = label{text: []byte(text)}
	}
	return l.text, nil
}

// appendEnum writes the label with the given number. They count from 1, and 0 is the empty string.
func (c *Codec) appendEnum(dst []byte, col *column, number uint64) ([]byte, error) {
	if number == 0 {
		return change.AppendValue(dst, nil), nil
	}
	text, err := c.label(col, number-1)
	if err != nil {
		return dst, err
	}
	return col.appendString(dst, text, utf8mb4)
}

func (im *Images) appendSet(dst []byte, col *column, members uint64) ([]byte, error) {
	im.scratch = im.scratch[:0]
	for ; members != 0; members &= members - 1 {
		text, err := im.codec.label(col, uint64(bits.TrailingZeros64(members)))
		if err != nil {
			return dst, err
		}
		// Like the server, put no comma after an empty first label.
		if len(im.scratch) > 0 {
			im.scratch = append(im.scratch, ',')
		}
		im.scratch = append(im.scratch, text...)
	}
	return col.appendString(dst, im.scratch, utf8mb4)
}
