package change

import "encoding/binary"

// A Row is a tuple of PostgreSQL's binary COPY format: a 16-bit field count, then for each source
// column, in order, a 32-bit length and that many bytes. Lengths below zero are the markers Null,
// Absent and Patch. A row with no Absent or Patch field goes to the target as it is.
type Row []byte

// Field lengths that stand for no plain value.
const (
	Null = -1
	// Absent is a column that the image leaves out: unchanged, or of no interest.
	Absent = -2
	// Patch is a partial update of a JSON column. A 32-bit length and the changes follow.
	Patch = -3
)

// A Field is one column of a Row, with its length word.
type Field []byte

// NextField splits off the first field of b, which is a Row without its count.
func NextField(b []byte) (field Field, rest []byte) {
	size := 4
	switch n := Field(b).length(); {
	case n >= 0:
		size += int(n)
	case n == Patch:
		size += 4 + int(binary.BigEndian.Uint32(b[4:]))
	}
	return Field(b[:size]), b[size:]
}

func (f Field) length() int32 { return int32(binary.BigEndian.Uint32(f)) }

// IsNull reports whether the field is SQL NULL.
func (f Field) IsNull() bool { return f.length() == Null }

// IsAbsent reports whether the image left the column out.
func (f Field) IsAbsent() bool { return f.length() == Absent }

// IsPatch reports whether the field holds changes to the old value.
func (f Field) IsPatch() bool { return f.length() == Patch }

// Value returns the bytes of a plain value, or the changes of a patch.
func (f Field) Value() []byte {
	if f.IsPatch() {
		return f[8:]
	}
	return f[4:]
}

// AppendMarker appends a field that is only a length word: Null or Absent.
func AppendMarker(dst []byte, marker int32) []byte {
	return binary.BigEndian.AppendUint32(dst, uint32(marker))
}

// AppendValue appends a field with the given value.
func AppendValue(dst, value []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(value))), value...)
}

// AppendCount starts a row of n fields.
func AppendCount(dst []byte, n int) []byte { return binary.BigEndian.AppendUint16(dst, uint16(n)) }

// Count returns the number of fields.
func (r Row) Count() int { return int(binary.BigEndian.Uint16(r)) }

// NextRow splits off the first row of b and puts its fields in fields[:0].
func NextRow(b []byte, fields []Field) (row Row, split []Field, rest []byte) {
	split, rest = fields[:0], b[2:]
	for range Row(b).Count() {
		var f Field
		f, rest = NextField(rest)
		split = append(split, f)
	}
	return Row(b[:len(b)-len(rest)]), split, rest
}

// Fields puts the row's fields in fields[:0].
func (r Row) Fields(fields []Field) []Field {
	_, fields, _ = NextRow(r, fields)
	return fields
}

// AlterationKind says why a value was not stored as it is.
type AlterationKind uint8

// The kinds of value that the target cannot hold.
const (
	ZeroDate       AlterationKind = iota // counted only
	ImpossibleDate                       // such as 2021-02-31
	BadText                              // NUL, or bytes that are invalid in their character set
)

// An Alteration records a value that the target cannot hold. For a ZeroDate it stands for Count
// values of the column, and has no Key or Original.
type Alteration struct {
	Kind     AlterationKind
	Column   int
	Count    int64
	Key      string // the row's key as text, or empty without a key
	Original []byte // the date as the source prints it, or the text's bytes
}
