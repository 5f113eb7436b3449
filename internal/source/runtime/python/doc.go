// Package python reads the cycle collector of CPython from outside, so that garbage can be
// told from a leak, and can make a full collection due. It knows 3.8 to 3.13, with the GIL.
package python
