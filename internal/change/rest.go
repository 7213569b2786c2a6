package change

// Rest returns the span that a chunk leaves unread if it ends early, at a bound.
func Rest(planned Chunk, from []string) *Span {
	return &Span{From: from, To: planned.To, order: planned.Order}
}
