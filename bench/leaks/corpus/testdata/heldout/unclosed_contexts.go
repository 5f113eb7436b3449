// Leaks: each request derives a context from the server's, and never cancels it.
package main

import (
	"context"
	"crypto/sha256"
)

type key struct{}

func main() {
	server, stop := context.WithCancel(context.Background())
	defer stop()
	pace(length, 150, func(int) {
		form := make([]byte, 1500)
		request, _ := context.WithCancel(context.WithValue(server, key{}, form))
		sha256.Sum256(append(make([]byte, 20_000), request.Value(key{}).([]byte)...))
	})
}
