// Leaks: a caller that times out leaves its worker blocked on the channel of the result.
package main

import (
	"math/rand/v2"
	"strings"
	"time"
)

func search(n int) {
	result := make(chan string)
	go func() {
		page := strings.Repeat("hit ", 500+n%500)
		time.Sleep(time.Duration(rand.IntN(40)) * time.Millisecond)
		result <- page
	}()
	select {
	case <-result:
	case <-time.After(28 * time.Millisecond):
	}
}

func main() { pace(length, 150, func(n int) { go search(n) }) }
