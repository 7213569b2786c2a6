// Package e2e drives the real plumline binary from outside, as a user would.
//
// [Daemon] serves the tests of this package, the demo and the benchmark. The tests know nothing of the
// product but its command line, its HTTP answers and what it leaves on the target.
package e2e
