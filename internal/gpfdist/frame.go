package gpfdist

import (
	"encoding/binary"
	"net/http"
)

// A frame is a type, a 32-bit length and a payload. An empty data frame ends the data; a response
// that ends without one fails its statement.
const (
	dataFrame  = 'D'
	errorFrame = 'E'
	headerSize = 5
)

func frame(kind byte, payload string) []byte {
	return seal(append([]byte{kind, 0, 0, 0, 0}, payload...))
}

// seal fills in the length of a frame.
func seal(frame []byte) []byte {
	binary.BigEndian.PutUint32(frame[1:], uint32(len(frame)-headerSize))
	return frame
}

func send(w http.ResponseWriter, frame []byte) error {
	if _, err := w.Write(frame); err != nil {
		return err
	}
	return http.NewResponseController(w).Flush()
}
