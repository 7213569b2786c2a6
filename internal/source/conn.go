package source

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
)

const (
	headerSize = 4
	// maxPart is the size of each part of a payload but the last.
	maxPart      = mysql.MaxPayloadLen
	bufferSize   = 256 << 10
	writeTimeout = time.Minute
)

// Conn is one connection. Only Close and Closed may be called concurrently with other methods.
// A failed link or a cancelled context closes it; an error from the server does not.
type Conn struct {
	server *Server
	id     int64    // the server's number for this connection, once the session is set up
	stream net.Conn // socket, or TLS on top of it
	socket net.Conn
	closed atomic.Bool
	// idle says that the server is waiting for a command.
	idle atomic.Bool

	buffer     []byte
	start, end int // buffer[start:end] is unread
	sequence   uint8
	// statement is the context of the statement whose answer is being read, if any.
	statement context.Context
	// unconverted says that character_set_results is NULL.
	unconverted bool
	columns     []resultColumn
	// outcome is that of the last statement which gave no rows.
	outcome Outcome
}

// Server returns the server that the connection leads to.
func (c *Conn) Server() *Server { return c.server }

// Close closes the connection, and ends any call that waits on it.
func (c *Conn) Close() {
	if c.closed.Swap(true) {
		return
	}
	if c.idle.Swap(false) {
		// Without a goodbye, the server logs an aborted connection.
		_ = c.socket.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
		_, _ = c.stream.Write([]byte{1, 0, 0, 0, mysql.COM_QUIT})
	}
	_ = c.socket.Close()
}

// Closed reports whether the connection is of no more use.
func (c *Conn) Closed() bool { return c.closed.Load() }

// Command sends one command packet. The context governs only the sending.
func (c *Conn) Command(ctx context.Context, payload []byte) error {
	return c.guard(ctx, func() error { return c.send(payload) })
}

// guard runs talk, and closes the connection if the context ends meanwhile.
func (c *Conn) guard(ctx context.Context, talk func() error) error {
	err := ctx.Err()
	if err == nil {
		stop := context.AfterFunc(ctx, c.Close)
		if err = talk(); stop() {
			return err
		}
	}
	c.Close()
	return ctx.Err()
}

func (c *Conn) send(payload []byte) error {
	c.idle.Store(false)
	c.sequence = 0
	return c.sendMore(payload)
}

func (c *Conn) sendMore(payload []byte) error {
	for {
		n := min(len(payload), maxPart)
		header := []byte{byte(n), byte(n >> 8), byte(n >> 16), c.sequence}
		c.sequence++
		_ = c.socket.SetWriteDeadline(time.Now().Add(c.writeTimeout()))
		if _, err := c.stream.Write(slices.Concat(header, payload[:n])); err != nil {
			return c.lost(err)
		}
		if payload = payload[n:]; n < maxPart {
			return nil
		}
	}
}

// writeTimeout is long for a target, which stops reading rows while it waits for a lock.
func (c *Conn) writeTimeout() time.Duration {
	if c.server.address.target {
		return time.Hour
	}
	return writeTimeout
}

func (c *Conn) lost(err error) error {
	c.Close()
	return linkErrorf("lost the connection to %s: %w", c.server, bare(err))
}

func payloadSize(header []byte) int { return int(header[0]) | int(header[1])<<8 | int(header[2])<<16 }

// Buffered reports whether ReadPacket would return without reading from the socket.
func (c *Conn) Buffered() bool {
	unread := c.buffer[c.start:c.end]
	return len(unread) >= headerSize && len(unread) >= headerSize+payloadSize(unread)
}

// ReadPacket returns the next payload, which is never empty and is valid until the next call. An ERR
// packet comes back as a *mysql.MyError. The timeout applies to each read from the socket, and 0
// means none; when it passes, the error is an os.ErrDeadlineExceeded and the connection is closed.
func (c *Conn) ReadPacket(timeout time.Duration) ([]byte, error) {
	size, err := c.readHeader(timeout)
	if err != nil {
		return nil, err
	}
	var payload []byte
	if size > len(c.buffer) {
		payload, err = c.readLarge(size, timeout)
	} else {
		payload, err = c.take(size, timeout)
	}
	switch {
	case err != nil:
		return nil, err
	case size == 0:
		return nil, c.lost(errMalformed)
	case payload[0] == mysql.ERR_HEADER:
		return nil, serverError(payload)
	}
	return payload, nil
}

func (c *Conn) readHeader(timeout time.Duration) (int, error) {
	header, err := c.take(headerSize, timeout)
	if err != nil {
		return 0, err
	}
	size := payloadSize(header)
	// A server that ends a session sends its reason out of turn.
	if header[3] != c.sequence {
		if err := c.fill(1, timeout); err != nil {
			return 0, err
		}
		if c.buffer[c.start] != mysql.ERR_HEADER {
			return 0, c.lost(errors.New("packets are out of order"))
		}
	}
	c.sequence++
	return size, nil
}

// take returns the next n bytes, which must fit the buffer.
func (c *Conn) take(n int, timeout time.Duration) ([]byte, error) {
	if c.end-c.start < n {
		if err := c.fill(n, timeout); err != nil {
			return nil, err
		}
	}
	c.start += n
	return c.buffer[c.start-n : c.start : c.start], nil
}

// fill reads until the buffer holds n unread bytes.
func (c *Conn) fill(n int, timeout time.Duration) error {
	c.start, c.end = 0, copy(c.buffer, c.buffer[c.start:c.end])
	for c.end < n {
		got, err := c.read(c.buffer[c.end:], timeout)
		if err != nil {
			return err
		}
		c.end += got
	}
	return nil
}

// readLarge reads a payload into memory of its own, to which the connection keeps no reference.
func (c *Conn) readLarge(size int, timeout time.Duration) ([]byte, error) {
	var parts [][]byte
	for {
		part := make([]byte, size)
		have := copy(part, c.buffer[c.start:c.end])
		c.start += have
		for have < size {
			got, err := c.read(part[have:], timeout)
			if err != nil {
				return nil, err
			}
			have += got
		}
		if size < maxPart && parts == nil {
			return part, nil
		}
		if parts = append(parts, part); size < maxPart {
			return slices.Concat(parts...), nil
		}
		var err error
		if size, err = c.readHeader(timeout); err != nil {
			return nil, err
		}
	}
}

// read reads from the socket. A statement may be silent beyond the timeout for as long as the
// server says that it is working on it.
func (c *Conn) read(p []byte, timeout time.Duration) (int, error) {
	for lastTry := c.statement == nil; ; {
		var deadline time.Time
		if timeout > 0 {
			deadline = time.Now().Add(timeout)
		}
		_ = c.socket.SetReadDeadline(deadline)
		n, err := c.stream.Read(p)
		switch {
		case n > 0 || err == nil:
			return n, nil
		case lastTry || !errors.Is(err, os.ErrDeadlineExceeded):
			return 0, c.lost(err)
		case !c.working(c.statement):
			// It may have finished just now, with its answer still on the way.
			lastTry, timeout = true, min(timeout, 5*time.Second)
		}
	}
}

// working asks over another connection whether the server is busy with this one's statement.
// Keepalives cannot tell, since a stalled proxy answers them.
func (c *Conn) working(ctx context.Context) bool {
	if c.id == 0 {
		return false
	}
	probe, err := c.server.Connect(ctx)
	if err != nil {
		return code(err) != 0 // a server that refuses is alive, and may well be working
	}
	defer probe.Close()
	probe.id = 0 // it must not start a probe of its own
	rows, err := probe.Query(ctx, fmt.Sprintf(`SELECT 1 FROM information_schema.PROCESSLIST WHERE ID = %d
		AND COMMAND <> 'Sleep' AND IFNULL(STATE, '') NOT IN ('Sending to client', 'Writing to net')`, c.id))
	return len(rows) > 0 || code(err) != 0
}
