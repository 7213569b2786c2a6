// Package verify compares a pipeline's tables on the target with those on the source, while both
// are being written.
//
// Each server renders its own values (form.go, native.go), so that no code of the data path takes
// part and a fault in a conversion cannot cancel out. Only masks, filters and computed columns need
// some columns as the daemon would send them (evaluate.go). The kinds of source differ behind one
// interface (source.go). A table goes through two steps:
//
//  1. The scan reads both sides in chunks and adds up row hashes, which needs no common sort order.
//     Keys whose sums disagree are suspects (scan.go, chunk.go, tally.go).
//  2. The recheck watches the suspects on both sides until the target's position has passed the
//     source's, which tells a difference from a change in flight (recheck.go, follow.go).
//
// Whatever is found is withdrawn, and the table compared again, if its definition changed meanwhile
// (table.go).
package verify
