package main

import (
	"math/rand/v2"
	"os"

	"github.com/memcensus/memcensus/internal/format/hprof/hproftest"
)

// shape gives the two objects that object i of n points to. One that is out of range is null.
type shape struct {
	name    string
	targets func(i, n int) (left, right int)
}

var shapes = []shape{
	{"chain", func(i, _ int) (int, int) { return i + 1, -1 }},
	{"doubly linked ring", func(i, n int) (int, int) { return (i + 1) % n, (i + n - 1) % n }},
	{"binary tree", func(i, _ int) (int, int) { return 2*i + 1, 2*i + 2 }},
	{"ladder of diamonds", func(i, _ int) (int, int) { return i + 1, i + 2 }},
	// Each leaf is held by link i of one chain, and by the chain that follows it.
	// A dominator search that climbs a step at a time is quadratic here.
	{"two combs with shared teeth", func(i, n int) (int, int) {
		third := n / 3
		switch {
		case i < 2*third-1:
			return i + 1, 2*third + i%third
		case i < 2*third:
			return -1, 2*third + i%third
		}
		return -1, -1
	}},
	{"chain with random cross links", func(i, n int) (int, int) { return i + 1, scatter(2*i, n) }},
	{"random", func(i, n int) (int, int) { return scatter(2*i, n), scatter(2*i+1, n) }},
}

func scatter(seed, n int) int {
	var source rand.PCG
	source.Seed(uint64(seed), 1)
	return int(source.Uint64() % uint64(n))
}

// write makes a dump of n objects, of which the first is the root.
func (s shape) write(path string, n int) error {
	const class, firstObject, objectSize, perSegment = 0x7000_0000, 0x8000_0000, 24, 1 << 16
	id := func(i int) uint64 {
		if i < 0 || i >= n {
			return 0
		}
		return firstObject + objectSize*uint64(i)
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()

	w := hproftest.New("1.0.2", 8)
	w.Class(hproftest.Class{ID: class, Name: "Node", Fields: []hproftest.Field{
		hproftest.Of("left", hproftest.Object), hproftest.Of("right", hproftest.Object),
	}})
	w.Root(hproftest.UnknownRoot, id(0))
	for i := range n {
		left, right := s.targets(i, n)
		w.Instance(id(i), class, hproftest.Ref(id(left)), hproftest.Ref(id(right)))
		if i%perSegment == 0 {
			w.EndSegment(0)
			if _, err := file.Write(w.File); err != nil {
				return err
			}
			w.File = w.File[:0]
		}
	}
	if _, err := file.Write(w.Finish()); err != nil {
		return err
	}
	return file.Close()
}
