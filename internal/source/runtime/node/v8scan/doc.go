// Package v8scan counts what drives the cost of a V8 heap snapshot, by reading the heap's
// pages from outside while the process runs.
//
// It needs little of V8's layout. A word whose lowest bit is set may be a pointer. Every
// object starts with a pointer to its map, which gives its type, and the map of all maps
// points to itself. Garbage and the heaps of workers are counted too, so the counts err high.
package v8scan
