// Package named tests that the memory of real programs has a name under --heap.
package named
