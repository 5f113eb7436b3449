// Healthy: workers take buffers of varied size from a pool.
package main

import (
	"bytes"
	"hash/crc32"
	"math/rand/v2"
	"sync"
	"time"
)

func main() {
	pool, jobs := sync.Pool{New: func() any { return new(bytes.Buffer) }}, make(chan int, 64)
	for range 8 {
		go func() {
			for size := range jobs {
				buffer := pool.Get().(*bytes.Buffer)
				buffer.Write(make([]byte, size))
				crc32.ChecksumIEEE(buffer.Bytes())
				time.Sleep(30 * time.Millisecond)
				buffer.Reset()
				pool.Put(buffer)
			}
		}()
	}
	pace(length, 80, func(int) { jobs <- rand.IntN(300_000) })
}
