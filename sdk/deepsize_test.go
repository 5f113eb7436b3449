package memcensus

import (
	"bytes"
	"container/list"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

type customer struct {
	name   string
	orders []int32
	notes  any
}

func TestDeepSizeAgreesWithTheHeap(t *testing.T) {
	const n = 20_000
	for name, build := range map[string]func() any{
		"numbers by number": func() any {
			m := map[int]int{}
			for i := range n {
				m[i] = i
			}
			return m
		},
		"structs by name": func() any {
			m := map[string]*customer{}
			for i := range n {
				name := strings.Repeat("x", 20+i%50) + strconv.Itoa(i)
				m[name] = &customer{name, make([]int32, i%40), [3]int{i}}
			}
			return m
		},
		"large values": func() any {
			m := map[int32][300]byte{}
			for i := range int32(n) {
				m[i] = [300]byte{}
			}
			return m
		},
		"small maps": func() any {
			maps := make([]map[int]string, n)
			for i := range maps {
				maps[i] = map[int]string{i: ""}
			}
			return maps
		},
		"a long ring": func() any {
			l := list.New()
			for i := range 10 * n {
				l.PushBack([4]int{i})
			}
			return l
		},
		"a sync.Map": func() any {
			var m sync.Map
			for i := range n {
				m.Store(strconv.Itoa(i), bytes.Repeat([]byte{1}, 200))
			}
			return &m
		},
		"a channel": func() any { return make(chan [64]byte, n) },
	} {
		before := liveHeap()
		value := build()
		actual := liveHeap() - before
		if estimate := DeepSize(value); estimate < actual*9/10 || estimate > actual*11/10 {
			t.Errorf("%s: DeepSize gives %d bytes, but the heap grew by %d", name, estimate, actual)
		}
	}
}

func TestDeepSizeCountsEachBlockOnce(t *testing.T) {
	const size = 1 << 20
	block := make([]byte, size)
	var published atomic.Pointer[[]byte]
	published.Store(&block)
	type wrapper struct{ block *[]byte }
	loop := map[string]any{"block": block}
	loop["self"] = loop

	for name, c := range map[string]struct {
		value  any
		blocks int64
	}{
		"nothing":             {nil, 0},
		"a nil pointer":       {(*customer)(nil), 0},
		"spare capacity":      {block[:1], 1},
		"overlapping parts":   {[]any{block, block[100:200], &block[5]}, 1},
		"a copy":              {[2][]byte{block, bytes.Clone(block)}, 2},
		"an atomic pointer":   {&published, 1},
		"a direct interface":  {[]any{wrapper{&block}}, 1},
		"a map within itself": {loop, 1},
		"a tagged field": {struct {
			borrowed []byte `memcensus:"-"`
		}{block}, 0},
	} {
		if got := DeepSize(c.value); got < c.blocks*size || got > c.blocks*size+1024 {
			t.Errorf("%s: got %d bytes, want a little over %d", name, got, c.blocks*size)
		}
	}
}
