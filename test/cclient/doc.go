// Package cclient tests sdk/c/memcensus.h, through the real binary.
package cclient
