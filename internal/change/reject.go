package change

// A Reject is a row that the target of a one-time load has refused.
type Reject struct {
	Key, Column, Cause string
	// Row is a JSON object of the values as text.
	Row string
}

// MarkParts splits what a load keeps on the target into parts that any server takes in one statement.
func MarkParts(mark string) (parts []string) {
	const size = 512 << 10
	for ; len(mark) > size; mark = mark[size:] {
		parts = append(parts, mark[:size])
	}
	return append(parts, mark)
}
