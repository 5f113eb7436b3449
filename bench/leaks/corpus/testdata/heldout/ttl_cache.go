// Healthy: entries live for five seconds, and a janitor sweeps them every two.
package main

import (
	"bytes"
	"sync"
	"time"
)

type entry struct {
	expires time.Time
	value   []byte
}

func main() {
	var cache sync.Map
	go func() {
		for now := range time.Tick(2 * time.Second) {
			for key, e := range cache.Range {
				if e.(entry).expires.Before(now) {
					cache.Delete(key)
				}
			}
		}
	}()
	pace(length, 200, func(n int) { cache.Store(n, entry{time.Now().Add(5 * time.Second), bytes.Repeat([]byte{1}, 4000)}) })
}
