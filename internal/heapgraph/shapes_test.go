package heapgraph

import (
	"errors"
	"reflect"
	"strings"
	"testing"
)

func TestALongListIsFoldedToItsEnds(t *testing.T) {
	const length = 300_000
	for period := 1; period <= 3; period++ {
		var s sketch
		links := []ClassID{s.class("A", Plain), s.class("B", Plain), s.class("C", Plain)}[:period]
		end := s.object(s.class("End", Plain), 8)
		root := s.object(s.class("Root", Plain), 8, s.list(length, end, links...))
		h := s.analyze(root)
		steps := h.FoldedPathTo(end).Steps
		if len(steps) != period+3 || steps[period+1].Skipped != length-period-1 || !steps[period+1].Repeats {
			t.Errorf("with %d classes in turn, the path is %+v", period, steps)
		}
		if got := h.Retained(root); got != 16*length+16 {
			t.Errorf("the root retains %d bytes", got)
		}
	}
}

func TestALongPathWithoutAPatternKeepsItsEnds(t *testing.T) {
	var s sketch
	end := s.object(s.class("End", Plain), 8)
	head := end
	for range 100 {
		head = s.object(s.class("Unlike", Plain), 8, head)
	}
	steps := s.analyze(head).FoldedPathTo(end).Steps
	if len(steps) != 24 || steps[0].Node != head || steps[23].Node != end || steps[12].Skipped != 77 || steps[12].Repeats {
		t.Errorf("the path is %+v", steps)
	}
}

func TestRetainersAreTheUnlikePartsOfAScope(t *testing.T) {
	var s sketch
	holder, array, item, link := s.class("Holder", Plain), s.class("Item[]", Plain), s.class("Item", Plain), s.class("Link", Plain)
	items := s.object(array, 100, s.many(10_000, item, 100)...)
	cache := s.object(holder, 16, s.object(s.class("Map", Plain), 16, items))
	head := s.list(20_000, s.object(item, 16), link)
	queue := s.object(holder, 16, head)
	fewLarge := s.object(array, 100, s.many(4, item, 50_000)...)
	statics := s.object(s.class("Class", Scope), 16, append(s.many(100, item, 1000), cache, queue, fewLarge)...)
	loose := s.many(500, s.class("Session", Plain), 100)

	var got []Retainer
	for _, retainer := range s.analyze(append(loose, statics)...).Retainers() {
		retainer.Contents = nil
		got = append(got, retainer)
	}
	want := []Retainer{
		{Node: cache, Peers: 1, Bytes: 1_000_132, Accumulation: items},
		{Node: queue, Peers: 1, Bytes: 320_032, Accumulation: head},
		{Node: fewLarge, Peers: 1, Bytes: 200_100, Accumulation: fewLarge},
		{Node: statics, Peers: 1, Rest: true, Bytes: 100_016, Accumulation: statics},
		{Node: loose[0], Peers: 500, Bytes: 50_000, Accumulation: loose[0]},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestListsAndTreesAreLinkedButNestedMapsAreNot(t *testing.T) {
	var s sketch
	node, table := s.class("Node", Plain), s.class("Table", Plain)
	level := s.many(256, node, 16)
	for ; len(level) > 1; level = level[2:] {
		level = append(level, s.object(node, 16, level[0], level[1]))
	}
	nested := s.object(node, 16)
	for size := uint64(100); size < 1e8; size *= 10 {
		nested = s.object(node, 16, s.object(table, size, nested))
	}
	list := s.list(50, s.object(node, 16), node, table)
	h := s.analyze(level[0], nested, list)
	if got := [3]bool{h.IsLinked(list), h.IsLinked(level[0]), h.IsLinked(nested)}; got != [3]bool{true, true, false} {
		t.Errorf("a list, a tree and nested maps are linked: %v", got)
	}
}

func TestGarbageSharesInHoldingOnlyByDevToolsRule(t *testing.T) {
	for shares, want := range map[bool]int64{false: 110, true: 10} {
		var s sketch
		class := s.class("A", Plain)
		held := s.object(class, 100)
		holder := s.object(class, 10, held)
		s.object(class, 1, held)
		s.roots = []NodeID{holder}
		g := s.graph()
		g.DeadObjectsShare = shares
		if got := Analyze(g, Options{}).Retained(holder); got != want {
			t.Errorf("sharing %v: the holder retains %d bytes, want %d", shares, got, want)
		}
	}
}

func TestAHeapThatIsTooLargeIsToldWhatItNeeds(t *testing.T) {
	cost, limited := Cost{PerObject: 40, PerReference: 8}, Options{MemoryLimit: 100 << 20}
	if err := limited.Admit(1e6, 2e6, cost); err != nil {
		t.Errorf("a heap that fits is refused: %v", err)
	}
	for want, err := range map[string]error{
		"needs about 535 MiB of memory, but only 100 MiB": limited.Admit(10e6, 20e6, cost),
		"64-bit indexes; the limit is 2147483646 objects": Options{}.Admit(3e9, 1, cost),
	} {
		if _, ok := errors.AsType[*TooLargeError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

// fixedHashes gives each string the fingerprint at its NodeID.
type fixedHashes struct {
	noDetails
	hashes []uint64
}

func (d fixedHashes) Fingerprinter() func(NodeID) uint64 {
	return func(n NodeID) uint64 { return d.hashes[n] }
}

func TestTheWasteOfDuplicatesDoesNotDependOnTheirHashes(t *testing.T) {
	var s sketch
	text, storage := s.class("String", String), s.class("char[]", PrimitiveArray)
	shared, own := s.object(storage, 1000), s.object(storage, 100)
	s.object(text, 24, shared) // has no copy
	first := s.object(text, 24, own)
	s.object(text, 24, shared)
	// The first of these hashes passes the filter of unique strings, and the second does not.
	for _, unique := range []uint64{4, 1<<63 + 4} {
		g := s.graph()
		g.Details = fixedHashes{hashes: []uint64{0, 0, unique, 2, 2}}
		want := Duplicate{Example: first, Total: Total{2, 124 + 1024}, Wasted: 1024}
		if got := findDuplicates(g); len(got) != 1 || got[0] != want {
			t.Errorf("with the hash %#x: got %+v, want %+v", unique, got, want)
		}
	}
}
