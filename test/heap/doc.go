// Package heap holds the end-to-end tests of the native heap profiler. Each
// runs a program that allocates a known amount, and looks for that amount.
package heap
