package change

import "errors"

// A Match chooses the rows that hold one of the tuples in the columns at Places. With no Places it
// chooses all.
type Match struct {
	Places []int
	// Tuples hold one Field for each place.
	Tuples [][]Field
}

// ErrUnmatchable says that the source cannot be asked for the rows of a Match.
var ErrUnmatchable = errors.New("the source cannot look up these values")
