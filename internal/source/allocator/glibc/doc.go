// Package glibc walks the heap of glibc's malloc.
//
// It needs no symbols. The main arena is found in libc's data by the shape of its
// bins, and leads to the other arenas. In each, the chunks are followed by their
// size fields. Those are untrusted, so a size is exact only if the chunks tile
// the arena and the arena's own state stood still meanwhile. A busy arena gets an estimate.
package glibc
