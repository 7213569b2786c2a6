package change

// A Chunk is a key range of one table's copy. Only the stage that plans chunks interprets it.
type Chunk struct {
	// Order sorts a copy's chunks by key, compared element by element.
	Order []int `json:"order"`
	// From, which is included, and To, which is not, hold one source SQL literal for each key
	// column. An open end is nil.
	From []string `json:"from,omitempty"`
	To   []string `json:"to,omitempty"`
}
