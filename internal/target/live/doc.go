// Package live reads a running process through /proc. It implements target.Process.
package live
