package binlog

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
)

// keptBuffer is the largest buffer that outlasts the event which needed it.
const keptBuffer = 1 << 20

// readExactly replaces the buffer's contents with n bytes from r. It grows only as they arrive, so a
// wrong length costs no memory.
func readExactly(buffer *bytes.Buffer, r *io.LimitedReader, n int64) error {
	if buffer.Reset(); buffer.Cap() > keptBuffer {
		*buffer = bytes.Buffer{}
	}
	r.N = n
	if _, err := buffer.ReadFrom(r); err != nil {
		return fmt.Errorf("%w: %w", errMalformed, err)
	}
	if r.N > 0 {
		return errMalformed
	}
	return nil
}

// A payloadReader unpacks MySQL's compressed transactions, one event at a time.
type payloadReader struct {
	zstd   *zstd.Decoder
	packed bytes.Reader
	plain  io.LimitedReader
	buffer bytes.Buffer
}

func (p *payloadReader) close() {
	if p.zstd != nil {
		p.zstd.Close()
		p.zstd = nil
	}
}

func (p *payloadReader) each(body []byte, visit func(event) error) error {
	if err := p.open(body); err != nil {
		return err
	}
	defer p.packed.Reset(nil)
	for {
		if err := readExactly(&p.buffer, &p.plain, headerSize); err != nil {
			if err == errMalformed && p.buffer.Len() == 0 { //nolint:errorlint // a wrapped one is a failure to unpack
				return nil
			}
			return err
		}
		e := parseHeader(p.buffer.Bytes())
		if e.size < headerSize {
			return errMalformed
		}
		if err := readExactly(&p.buffer, &p.plain, int64(e.size-headerSize)); err != nil {
			return err
		}
		e.body = p.buffer.Bytes()
		if err := visit(e); err != nil {
			return err
		}
	}
}

func (p *payloadReader) open(body []byte) (err error) {
	const (
		endMark, methodField = 0, 2
		zstdMethod, noMethod = 0, 255
		largestWindow        = 128 << 20 // that of the highest level
	)
	c, method := cursor{rest: body}, uint64(noMethod)
	for field := c.packed(); field != endMark; field = c.packed() {
		if value := (cursor{rest: c.take(c.packed())}); field == methodField {
			method = value.packed()
		}
	}
	p.packed.Reset(c.rest)
	switch {
	case c.err != nil || method == noMethod:
		p.plain.R = &p.packed
		return c.err
	case method != zstdMethod:
		return fmt.Errorf("a transaction is compressed by method %d, which is unknown; turn off binlog_transaction_compression", method)
	case p.zstd == nil:
		if p.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(largestWindow)); err != nil {
			return err
		}
	}
	p.plain.R = p.zstd
	return p.zstd.Reset(&p.packed)
}

// An inflater unpacks the compressed part of a MariaDB event.
type inflater struct {
	packed bytes.Reader
	plain  io.LimitedReader
	buffer bytes.Buffer
}

// inflate returns bytes that are valid until the next call.
func (z *inflater) inflate(b []byte) (plain []byte, err error) {
	const marker, lengthBytes = 0x80, 0x07
	c := cursor{rest: b}
	header, size := c.fixed(1), int64(0)
	for _, digit := range c.take(header & lengthBytes) {
		size = size<<8 | int64(digit)
	}
	if c.err != nil || header&^lengthBytes != marker {
		return nil, errMalformed
	}
	z.packed.Reset(c.rest)
	defer z.packed.Reset(nil)
	if used, ok := z.plain.R.(zlib.Resetter); ok {
		err = used.Reset(&z.packed, nil)
	} else {
		z.plain.R, err = zlib.NewReader(&z.packed)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errMalformed, err)
	}
	err = readExactly(&z.buffer, &z.plain, size)
	return z.buffer.Bytes(), err
}
