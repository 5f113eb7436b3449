// Package clients tests the client protocol from end to end, with real processes
// on the other side: the Go SDK, the Python client and clients that misbehave.
package clients
