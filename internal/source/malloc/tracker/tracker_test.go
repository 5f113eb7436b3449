package tracker

import (
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

func liveBytes(s Snapshot) (bytes int64) {
	for _, profile := range s.Profiles() {
		for _, sample := range profile.Samples {
			bytes += sample.LiveBytes()
		}
	}
	return bytes
}

// plainHeap is the obvious way to track a heap.
type plainHeap struct {
	heap           *Heap
	own, inherited map[uint64]int64
	atPeak         int64
}

func total(blocks map[uint64]int64) (bytes int64) {
	for _, size := range blocks {
		bytes += size
	}
	return bytes
}

func TestForkedHeapsAndTheirPeakAgreeWithPlainMaps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tracker := New(0)
		heaps := []*plainHeap{{heap: tracker.NewHeap("main"), own: map[uint64]int64{}}}
		var peak int64
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			h := rapid.SampledFrom(heaps).Draw(t, "heap")
			first, count := rapid.Uint64Range(1, 600).Draw(t, "first"), rapid.Uint64Range(1, 300).Draw(t, "count")
			action := rapid.SampledFrom([]wire.Kind{wire.Allocate, wire.Free, wire.Forking}).Draw(t, "action")
			if action == wire.Forking {
				child := &plainHeap{heap: h.heap.Fork(), own: map[uint64]int64{}, inherited: maps.Clone(h.own)}
				maps.Copy(child.inherited, h.inherited)
				heaps = append(heaps, child)
				continue
			}
			for address := 16 * first; address < 16*(first+count); address += 16 {
				// Sizes on both sides of a cell's limit, two blocks to a cell.
				h.heap.Apply(&wire.Event{Kind: wire.Free, Address: address})
				h.heap.Apply(&wire.Event{Kind: action, Address: address, Size: address})
				delete(h.own, address)
				delete(h.inherited, address)
				if action == wire.Allocate {
					h.own[address] = int64(address)
				}
			}
			var live int64
			for _, h := range heaps {
				live += total(h.own)
			}
			if live > peak {
				peak = live
				for _, h := range heaps {
					h.atPeak = total(h.own)
				}
			}
		}
		if tracker.Peak() != peak {
			t.Fatalf("the peak is %d, want %d", tracker.Peak(), peak)
		}
		for _, h := range heaps {
			got := [3]int64{liveBytes(h.heap.Now()), h.heap.Usage().Inherited, liveBytes(h.heap.AtPeak())}
			if want := [3]int64{total(h.own), total(h.inherited), h.atPeak}; got != want {
				t.Fatalf("own, inherited and at the peak: %v, want %v", got, want)
			}
		}
	})
}

func TestAnyEventsLeaveTheTrackerBalanced(t *testing.T) {
	number := rapid.OneOf(rapid.Uint64Range(0, 6), rapid.Uint64())
	rapid.Check(t, func(t *rapid.T) {
		tracker := New(rapid.SampledFrom([]int64{0, 4096}).Draw(t, "interval"))
		heap := tracker.NewHeap("main")
		for range rapid.IntRange(1, 300).Draw(t, "events") {
			event := wire.Event{
				Kind:   wire.Kind(rapid.IntRange(int(wire.Allocate), int(wire.ThreadName)).Draw(t, "kind")),
				Thread: rapid.Uint32Range(0, 1).Draw(t, "thread"), Address: number.Draw(t, "address"),
				Size: number.Draw(t, "size"), Stack: number.Draw(t, "stack"), Payload: rapid.SliceOf(rapid.Byte()).Draw(t, "payload"),
			}
			if event.Kind != wire.Leaving {
				heap.Apply(&event)
			}
		}
		if live := liveBytes(heap.Now()); live != tracker.Live() || live < 0 || liveBytes(heap.AtPeak()) != tracker.Peak() {
			t.Fatalf("the profile holds %d, and %d at the peak; the tracker %d and %d", live, liveBytes(heap.AtPeak()), tracker.Live(), tracker.Peak())
		}
		heap.End()
		if tracker.Live() != 0 || tracker.blocks != 0 || tracker.sites != 0 {
			t.Fatalf("an ended heap leaves %d bytes, %d blocks and %d sites", tracker.Live(), tracker.blocks, tracker.sites)
		}
	})
}

func TestAFullTrackerCountsLossesInsteadOfGrowing(t *testing.T) {
	tracker := New(0)
	heap := tracker.NewHeap("main")
	tracker.blocks = maxBlocks - 10
	for address := range uint64(25) {
		heap.Apply(&wire.Event{Kind: wire.Allocate, Address: 16 + 16*address, Size: 1})
	}
	if profile := heap.Now().Profiles()[0]; tracker.Live() != 10 || profile.Lost != 15 {
		t.Errorf("%d blocks kept and %d lost, want 10 and 15", tracker.Live(), profile.Lost)
	}
}
