// Package headroom finds what each limit lets a process grow by, and holds the cost of a
// request against them all.
package headroom
