// Service handles 100 requests a second: service SECONDS TRAIT...
package main

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"runtime/pprof"
	"slices"
	"strconv"
	"time"
)

const perSecond = 100

type order struct {
	ID    int
	Items []string
}

var (
	scratch, index []byte
	kept           [][]byte
	cache          [900][]byte
	batch          [][]byte
	orders         = map[int]*order{}
)

func filled(size int) []byte { return bytes.Repeat([]byte{1}, size) }

func parse(request int) *order {
	body, _ := json.Marshal(order{request, slices.Repeat([]string{"an item of the order"}, 40)})
	parsed := &order{}
	_ = json.Unmarshal(body, parsed)
	return parsed
}

//go:noinline
func keepResponse(size int) { kept = append(kept, filled(size)) }

// keepHeader keeps a whole body alive through a slice of its first bytes.
//
//go:noinline
func keepHeader() { kept = append(kept, filled(32 << 10)[:16]) }

// awaitReply starts a goroutine that nobody answers.
//
//go:noinline
func awaitReply() {
	never := make(chan int)
	go func() {
		var local [4 << 10]byte
		scratch = []byte{local[<-never]}
	}()
}

func main() {
	// Linking the profiler keeps the runtime's sampling on, as it is in most services.
	_ = pprof.Lookup("heap")
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	has := func(trait string) bool { return slices.Contains(os.Args[2:], trait) }
	requests, start := int(seconds*perSecond), time.Now()
	if has("ballast") {
		index = filled(24 << 20)
	}
	for request := range requests {
		parsed := parse(request)
		scratch = filled(1 + rand.IntN(64<<10))
		if has("garbage") {
			scratch = filled(128 << 10)
		}
		if has("lru") {
			cache[request%len(cache)] = filled(16 << 10)
		}
		if has("batches") {
			if batch = append(batch, filled(48<<10)); len(batch) == 260 {
				batch = nil
			}
		}
		if has("step") && request == requests*2/5 {
			index = filled(16 << 20)
		}
		// Leaks.
		if has("responses") {
			keepResponse(10 << 10)
		}
		if has("headers") && request%6 == 0 {
			keepHeader()
		}
		if has("orders") {
			orders[request] = parsed
		}
		if has("goroutines") {
			awaitReply()
		}
		time.Sleep(time.Until(start.Add(time.Duration(request) * time.Second / perSecond)))
	}
}
