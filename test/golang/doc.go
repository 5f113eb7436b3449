// Package golang runs the real binary on Go programs that hold known amounts.
package golang
