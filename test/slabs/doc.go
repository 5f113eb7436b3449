// Package slabs tests the walks of mimalloc and tcmalloc on real heaps.
package slabs
