// Package awkward checks that a program that works alone works under `run` and
// `run --heap`, with the same status and the same output.
package awkward
