package gpfdist

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"
)

// ErrBroken says that a stream ended before all of its rows were handed out.
var ErrBroken = errors.New("the gpfdist stream broke")

const (
	blockSize = 128 << 10
	// spareBlocks bounds the buffers that a stream keeps for reuse.
	spareBlocks = 8
	// lastWords is how long a broken stream waits for a segment that does not read.
	lastWords = time.Second
)

// A scan identifies one reading of an external table, on all segments alike.
type scan struct{ transaction, command, number string }

// A Stream is the rows of one statement. Each row goes to exactly one segment, whichever is ready.
// Write and Finish belong to one goroutine; Close may be called from any.
type Stream struct {
	server *Server
	token  Token

	block  []byte
	blocks chan []byte // closed by Finish
	spare  chan []byte
	alive  context.Context
	cut    context.CancelFunc

	mu     sync.Mutex
	reader *scan
}

// Offer serves a new stream under token until the stream is closed. That must wait until its
// statement has ended, since a segment may ask when the others have already taken all rows.
func (s *Server) Offer(token Token) *Stream {
	stream := &Stream{server: s, token: token, blocks: make(chan []byte), spare: make(chan []byte, spareBlocks)}
	stream.alive, stream.cut = context.WithCancel(context.Background())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.streams[token] = stream
	return stream
}

// Write adds whole rows. It waits while no segment is ready for them.
func (s *Stream) Write(rows []byte) error {
	if s.block == nil {
		select {
		case s.block = <-s.spare:
		default:
			s.block = append(make([]byte, 0, blockSize+blockSize/8), frame(dataFrame, "")...)
		}
	}
	if s.block = append(s.block, rows...); len(s.block) < blockSize {
		return nil
	}
	return s.handOut()
}

func (s *Stream) handOut() error {
	block := s.block
	s.block = nil
	if len(block) > headerSize {
		select {
		case s.blocks <- seal(block):
		case <-s.alive.Done():
		}
	}
	if s.alive.Err() != nil {
		return ErrBroken
	}
	return nil
}

// Finish says that the rows written are all. Without it the statement cannot succeed.
func (s *Stream) Finish() error {
	if err := s.handOut(); err != nil {
		return err
	}
	close(s.blocks)
	return nil
}

// Close withdraws the stream, and fails any request that is still being served.
func (s *Stream) Close() {
	s.cut()
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	if s.server.streams[s.token] == s {
		delete(s.server.streams, s.token)
	}
}

// admit gives the stream to the first scan that asks. Any other would see only part of the rows.
func (s *Stream) admit(id scan) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reader == nil {
		s.reader = &id
	}
	return *s.reader == id
}

func (s *Stream) serve(request context.Context, w http.ResponseWriter) {
	interrupted := make(chan struct{})
	stop := context.AfterFunc(s.alive, func() {
		defer close(interrupted)
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(lastWords))
	})
	defer func() {
		if !stop() {
			<-interrupted // w must not be touched after the handler returns
		}
	}()
	for s.alive.Err() == nil {
		select {
		case block, more := <-s.blocks:
			if !more {
				_ = send(w, frame(dataFrame, "")) // a segment that misses it fails the statement
				return
			}
			if send(w, block) != nil {
				s.cut()
			}
			s.recycle(block)
		case <-request.Done():
			s.cut()
		case <-s.alive.Done():
		}
	}
	_ = send(w, frame(errorFrame, "the rows ended early"))
}

func (s *Stream) recycle(block []byte) {
	if cap(block) > 2*blockSize {
		return
	}
	select {
	case s.spare <- block[:headerSize]:
	default:
	}
}
