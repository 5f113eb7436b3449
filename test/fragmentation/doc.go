// Package fragmentation checks the walk of glibc's heap, through the real binary,
// against what glibc itself says and does.
package fragmentation
