package tracker

import (
	"testing"

	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

func TestObjectsAreAHeapOfTheirOwn(t *testing.T) {
	tracker := New(0)
	parent := tracker.NewHeap("main")
	for _, event := range []wire.Event{
		{Kind: wire.Allocate, Address: 0x1000, Size: 1000},
		{Kind: wire.Object, Address: 0x2000, Size: 16},
		{Kind: wire.Object, Address: 0x2010, Size: 32},
		{Kind: wire.Object, Address: 0x2040, Size: 64},
		{Kind: wire.Free, Address: 0x2000},
		{Kind: wire.Reallocating, Address: 0x2010},
		{Kind: wire.Restore, Address: 0x2010},
	} {
		parent.Apply(&event)
	}
	child := parent.Fork()
	child.Apply(&wire.Event{Kind: wire.Free, Address: 0x2040})

	profiles := parent.Now().Profiles()
	if len(profiles) != 2 || profiles[1].Heap != "python" || profiles[1].Samples[0].LiveBytes() != 96 {
		t.Errorf("got the profiles %+v", profiles)
	}
	if parent.Usage().Live != 1000 || child.Usage().Inherited != 1000 || tracker.Live() != 1096 || tracker.Peak() != 1112 {
		t.Errorf("malloc has %+v and %+v, and the total is %d", parent.Usage(), child.Usage(), tracker.Live())
	}
	parent.End()
	if tracker.Live() != 0 || tracker.blocks != 0 {
		t.Errorf("%d bytes in %d blocks outlast their process", tracker.Live(), tracker.blocks)
	}
}
