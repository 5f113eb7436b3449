//go:build cgo

package main

/*
#include <stdlib.h>
#include <string.h>

void *volatile kept;

static void hold(size_t size) { kept = memset(malloc(size), 1, size); }
*/
import "C"

// holdFromC takes half in small blocks, and half in blocks that malloc maps one by one.
func holdFromC(megabytes int) {
	for i := 0; i < megabytes/2*128; i++ {
		C.hold(8 << 10)
	}
	for i := 0; i < megabytes/2; i += 4 {
		C.hold(4 * mib)
	}
}
