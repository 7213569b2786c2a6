package value

import (
	"bytes"
	"compress/flate"
	"errors"
	"io"
	"slices"
)

var errCompressed = errors.New("the compressed value does not unpack")

// An inflater unpacks the values of MariaDB's COMPRESSED columns.
type inflater struct {
	packed bytes.Reader
	reader io.Reader
	buf    []byte
}

// inflate returns the plain value, which is valid until the next call.
func (z *inflater) inflate(v []byte) ([]byte, error) {
	const (
		zlibMethod  = 8
		noWrapper   = 0x08
		lengthBytes = 0x07
		bestRatio   = 1032 // deflate cannot do better
		keptBuffer  = 1 << 20
	)
	if len(v) == 0 {
		return v, nil
	}
	header := v[0]
	if header == 0 {
		return v[1:], nil
	}
	length, v, ok := cut(v[1:], uint64(header&lengthBytes))
	if ok && header&noWrapper == 0 {
		_, v, ok = cut(v, 2)
	}
	size := bigEndian(length)
	if !ok || header>>4 != zlibMethod || size > bestRatio*uint64(len(v)) {
		return nil, errCompressed
	}
	if size > maxValue {
		return nil, errTooLarge
	}
	z.packed.Reset(v)
	if resetter, ok := z.reader.(flate.Resetter); !ok {
		z.reader = flate.NewReader(&z.packed)
	} else if resetter.Reset(&z.packed, nil) != nil {
		return nil, errCompressed
	}
	// The buffer grows with what really unpacks, since a corrupt size can be a gigabyte.
	plain := z.buf[:0]
	for have := 0; have < int(size); have = len(plain) {
		more := min(int(size)-have, max(3*have, keptBuffer))
		plain = slices.Grow(plain, more)[:have+more]
		if _, err := io.ReadFull(z.reader, plain[have:]); err != nil {
			return nil, errCompressed
		}
	}
	if cap(plain) <= keptBuffer {
		z.buf = plain
	}
	return plain, nil
}
