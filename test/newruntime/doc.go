// Package newruntime shows that a runtime needs one package and one line. It records a made-up one,
// and has the real binary, which has never heard of it, explain the recording.
package newruntime
