// Package glibc tells a leak from fragmentation by walking the heap of glibc's
// malloc in a running process. It only reads: the process is not stopped, and no
// page of it is faulted in or copied.
//
// It needs no symbols. The main arena is found in libc's data by the shape of its
// bins, and leads to the other arenas. In each, the chunks are followed by their
// size fields. Those are untrusted, so a size is given only if the chunks tile
// the arena exactly and the arena's own state stood still meanwhile.
package glibc
