// Package secrets searches everything that memcensus writes or serves for planted secrets and arguments.
package secrets
