package binlog

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
)

const (
	// spoolMemory is how much of a transaction is kept out of a file.
	spoolMemory = 8 << 20
	// recordHeader is an event's type and the length of its body.
	recordHeader = 5
)

// A spool holds the events of one transaction: the first in a file that has no name, if need be, and
// the rest in memory.
type spool struct {
	dir    string
	file   *os.File
	onDisk int64
	memory []byte
}

func (s *spool) size() int64 { return s.onDisk + int64(len(s.memory)) }

func (s *spool) add(kind eventType, body []byte) error {
	s.memory = le.AppendUint32(append(s.memory, byte(kind)), uint32(len(body)))
	if len(s.memory)+len(body) <= spoolMemory {
		s.memory = append(s.memory, body...)
		return nil
	}
	if err := s.spill(); err != nil {
		return err
	}
	return s.write(body)
}

// spill moves what is in memory to the file.
func (s *spool) spill() error {
	err := s.write(s.memory)
	s.memory = s.memory[:0]
	return err
}

func (s *spool) write(b []byte) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "transaction-*"); err == nil {
			err = os.Remove(s.file.Name())
		}
	}
	if err == nil {
		_, err = s.file.Write(b)
	}
	if err != nil {
		return fmt.Errorf("keeping a large transaction on disk: %w", err)
	}
	s.onDisk += int64(len(b))
	return nil
}

// each passes on every event with the spool's size before it. The body is valid during the call.
func (s *spool) each(visit func(at int64, kind eventType, body []byte) error) error {
	if s.file != nil {
		if err := s.eachOnDisk(visit); err != nil {
			return err
		}
	}
	for at := 0; at < len(s.memory); {
		end := at + recordHeader + int(le.Uint32(s.memory[at+1:]))
		if err := visit(s.onDisk+int64(at), eventType(s.memory[at]), s.memory[at+recordHeader:end]); err != nil {
			return err
		}
		at = end
	}
	return nil
}

func (s *spool) eachOnDisk(visit func(at int64, kind eventType, body []byte) error) error {
	r := bufio.NewReaderSize(io.NewSectionReader(s.file, 0, s.onDisk), 256<<10)
	header, body := make([]byte, recordHeader), []byte(nil)
	for at := int64(0); at < s.onDisk; at += recordHeader + int64(len(body)) {
		_, err := io.ReadFull(r, header)
		if err == nil {
			size := int(le.Uint32(header[1:]))
			body = slices.Grow(body[:0], size)[:size]
			_, err = io.ReadFull(r, body)
		}
		if err != nil {
			return fmt.Errorf("reading a large transaction back from disk: %w", err)
		}
		if err := visit(at, eventType(header[0]), body); err != nil {
			return err
		}
	}
	return nil
}

// reset empties the spool and gives up its file.
func (s *spool) reset() {
	if s.file != nil {
		_ = s.file.Close()
	}
	s.file, s.onDisk, s.memory = nil, 0, s.memory[:0]
}
