// Package value holds the logic of each column type, once.
//
// The canonical form of a row is [change.Row], a tuple of PostgreSQL's binary COPY format. Two
// readers produce it: [Codec.AppendResultRow] from a row of a SELECT, and [Images] from a row image
// of the binlog. Each only takes its wire format apart; both then call the same writer for the
// type, so that one stored value gives one Field. Everything else starts from the canonical form:
// [AppendText] for the target, [AppendSourceLiteral] for the source.
//
// The readers and the text writer allocate only for errors and for values that they must alter.
// The readers take any bytes; the other functions trust that a Field has its column's target type.
package value
