// Package python tests what memcensus says of real Python programs.
package python
