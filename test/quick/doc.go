// Package quick is the end-to-end test of `make quick`. It needs only Go, and takes seconds.
package quick
