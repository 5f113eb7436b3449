// Package golang reads the runtime of a Go program from outside, without stopping
// it: how its memory is divided, its collections and its heap profile.
//
// It needs no symbols. The runtime's structures are found by how they point at
// each other, and are accepted only if their counters agree.
package golang
