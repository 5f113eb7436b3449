package glibc

import (
	"encoding/binary"
	"testing"

	"github.com/memcensus/memcensus/internal/source/allocator"
)

// FuzzWalk takes its input as pairs of words: a place in a sound heap, and what to put there.
func FuzzWalk(f *testing.F) {
	scribbles := func(words ...uint64) []byte {
		input, _ := binary.Append(nil, binary.LittleEndian, words)
		return input
	}
	f.Add(scribbles(atTop, fakeHeap, atSystemMem, fakeBlockSize, atNext, fakeArena))
	f.Add(scribbles(fakeHeap-fakeArena+wordSize, minChunkSize|1, fakeHeap-fakeArena+minChunkSize+wordSize, (fakeBlockSize-minChunkSize)|1, atFastbins, fakeHeap))
	f.Fuzz(func(t *testing.T, input []byte) {
		p := newFakeProcess()
		for ; len(input) >= 2*wordSize; input = input[2*wordSize:] {
			offset := binary.LittleEndian.Uint64(input) % (fakeEnd - fakeArena)
			p.put(fakeArena+allocator.AlignDown(offset, wordSize), binary.LittleEndian.Uint64(input[wordSize:]))
		}
		u, err := p.walk()
		if len(p.touched) > 0 {
			t.Errorf("the pages %#x were disturbed", p.touched)
		}
		if err == nil && (u.Untouched > u.Live || u.FreeResident > u.Free || u.Releasable > u.FreeResident) {
			t.Errorf("got %+v", u)
		}
	})
}
