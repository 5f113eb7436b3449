// Package darkmatter tests, through the real binary, that the heap profiler finds
// the blocks that providers leave out or count twice.
package darkmatter
