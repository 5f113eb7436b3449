package tracker

import (
	"fmt"
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

// counters sums a snapshot's counters by thread, which here stands for the site.
func counters(s Snapshot) map[string][4]int64 {
	sums := map[string][4]int64{}
	for _, s := range s.Profiles()[0].Samples {
		sum := sums[s.Thread]
		sums[s.Thread] = [4]int64{sum[0] + s.AllocatedBytes, sum[1] + s.AllocatedCount, sum[2] + s.FreedBytes, sum[3] + s.FreedCount}
	}
	return sums
}

func liveByVerdict(s Snapshot) map[string]int64 {
	live := map[string]int64{}
	for _, s := range s.Profiles()[0].Samples {
		verdict := "unchecked"
		if times, known := s.Reported.Get(); known {
			verdict = fmt.Sprint(times, " ", s.Reporters)
		}
		if s.LiveBytes() != 0 || s.LiveCount() != 0 {
			live[verdict] += s.LiveBytes()
		}
	}
	return live
}

func TestCheckingSplitsRowsAndKeepsTheirSums(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tracker := New(rapid.SampledFrom([]int64{0, 100, 4096}).Draw(t, "interval"))
		heap := tracker.NewHeap("main")
		addresses := rapid.Map(rapid.Uint64Range(1, 40), func(n uint64) uint64 { return 16 * n })
		weights, touched := map[uint64]int64{}, map[uint64]bool{}
		churn := func(steps int) {
			for range rapid.IntRange(0, steps).Draw(t, "steps") {
				address, size := addresses.Draw(t, "address"), rapid.Int64Range(1, 4000).Draw(t, "size")
				heap.Apply(&wire.Event{Kind: wire.Free, Address: address})
				delete(weights, address)
				touched[address] = true
				if size%4 != 0 {
					heap.Apply(&wire.Event{Kind: wire.Allocate, Address: address, Size: uint64(size), Thread: uint32(size % 3)})
					weights[address], _ = tracker.weigh(size)
				}
			}
		}
		churn(80)
		heap.Watch()
		clear(touched)
		churn(10)
		inventory, wantSums := heap.Inventory(), counters(heap.Now())

		named := []source.NamedBlocks{{Path: "b"}, {Path: "a"}}
		want, wantStrays := map[string]int64{}, 0
		for address := uint64(16); address <= 16*40; address += 16 {
			verdict := "0 "
			by := rapid.SampledFrom([][]int{nil, {0}, {1}, {0, 1}, {1, 1}, {0, 1, 0}}).Draw(t, "reporters")
			for _, i := range by {
				named[i].Addresses = append(named[i].Addresses, address)
			}
			switch {
			case touched[address]:
				verdict = "unchecked"
			case weights[address] == 0:
				wantStrays += len(by)
			case len(by) == 1:
				verdict = "1 " + named[by[0]].Path
			case len(by) > 1:
				verdict = "2 a; " + named[by[0]].Path
			}
			if weights[address] > 0 {
				want[verdict] += weights[address]
			}
		}

		churn(20) // the inventory must not see this
		checked, strays := inventory.Check(named)
		if got := liveByVerdict(checked); !maps.Equal(got, want) || strays != wantStrays {
			t.Fatalf("got %v and %d strays, want %v and %d", got, strays, want, wantStrays)
		}
		if got := counters(checked); !maps.Equal(got, wantSums) {
			t.Fatalf("the split rows sum to %v, want %v", got, wantSums)
		}
	})
}

func TestThereIsNoInventoryOfAHeapThatWasNotWatchedThroughout(t *testing.T) {
	heap := New(0).NewHeap("main")
	if heap.Inventory() != nil {
		t.Error("got one without a watch")
	}
	heap.Watch()
	for n := range uint64(maxChanged + 1) {
		heap.Apply(&wire.Event{Kind: wire.Free, Address: 16 * n})
	}
	if heap.Inventory() != nil {
		t.Error("got one although changes went unnoted")
	}
}
