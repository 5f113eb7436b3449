// Package python reads CPython from outside. It counts the objects of 3.10 and later by type, reads the cycle
// collector so that garbage can be told from a leak, and can make a full collection due.
//
// A census has three steps, none of which stops the process. The first finds pymalloc's pools by their headers.
// The second copies the pools in the order of their addresses, and types each block that is in use. The third
// follows the pointers that lead out of the pools, to the large objects and the buffers that lie in malloc.
package python
