package mimalloc

import (
	"cmp"
	"context"
	"errors"
	"math/bits"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/allocator"
	"github.com/memcensus/memcensus/internal/source/sourcetest"
	"github.com/memcensus/memcensus/internal/target"
)

type fakeProcess struct {
	*sourcetest.Memory
	maps allocator.Mappings
}

// Each fake heap has pages of 64 blocks of 1 KiB. In each, 40 are used, of which other threads have freed 3.
const (
	fakeHeap, fakeHeapSize = 2 << 40, 2 * segmentSize
	fakeData, fakeDataSize = 0x7f00_0000_0000, 1 << 16
	fakePages              = 8
	fakeLive               = fakePages * 37 << 10

	fakeDescriptors = fakeHeap + 264
	fakeRoot        = fakeHeap + segmentSize
	fakeLeaf        = fakeRoot + 4<<20
	fakeKey         = 0x9e37_79b9_7f4a_7c15
)

func newFakeProcess() *fakeProcess {
	const writable = model.PermRead | model.PermWrite
	file := model.FileID{Inode: 1}
	return &fakeProcess{sourcetest.NewMemory(), allocator.Mappings{
		{Start: fakeHeap, Size: fakeHeapSize, Perms: writable, Anonymous: fakeHeapSize},
		{Start: fakeData - 1<<16, Size: 1 << 16, Perms: model.PermExec, File: file, Path: "/lib/libmimalloc.so"},
		{Start: fakeData, Size: fakeDataSize, Perms: writable, File: file, Path: "/lib/libmimalloc.so"},
	}}
}

func pageAt(i uint64) uint64 { return fakeHeap + (i+1)*sliceSize }

// putBlocks makes a page resident, and links its first three blocks.
func (p *fakeProcess) putBlocks(start uint64, link func(block uint64) uint64) {
	p.SetState(start, sliceSize, target.Private)
	p.Put(start, link(start+1024))
	p.Put(start+1024, link(start+2048))
	p.Put(start+2048, link(0))
}

func plain(block uint64) uint64 { return block }

// newSegment lays a segment out as 2.0.9 does, or as a secure build of 2.1.7 and later.
func newSegment(isLater bool) *fakeProcess {
	p, stride := newFakeProcess(), uint64(80)
	p.Put(fakeDescriptors-tailSize, slicesPerSegment, 1, 0, slicesPerSegment, 1)
	if isLater {
		stride = 112
		p.Put(fakeHeap+atSegmentSize, segmentSize)
		p.Put(fakeDescriptors, 1, 0, 0, 0, 0, sliceSize)
	} else {
		p.Put(fakeDescriptors, 1, 0, 0, sliceSize<<32)
	}
	for i := range uint64(fakePages) {
		descriptor, start := fakeDescriptors+(i+1)*stride, pageAt(i)
		p.Put(descriptor, 1, 64<<16|64<<32, start+40<<10)
		if !isLater {
			p.Put(descriptor+atOldUsed, 40|1024<<32, 0, start+1024|afterDelayedFree)
			p.putBlocks(start, plain)
			continue
		}
		p.Put(descriptor+atLocalFree, 0, 40, 1024, start, fakeKey, fakeKey>>1, start)
		p.putBlocks(start, func(block uint64) uint64 {
			return bits.RotateLeft64(cmp.Or(block, descriptor)^fakeKey>>1, fakeKey%64) + fakeKey
		})
	}
	p.Put(fakeDescriptors+(fakePages+1)*stride, slicesPerSegment-fakePages-1)
	return p
}

func descriptorOf(i uint64) uint64 { return fakeHeap + 4096 + i*descriptorSize }

// newArena lays an arena and the page map out as 3.3 does.
func newArena() *fakeProcess {
	p := newFakeProcess()
	// The first pointer leads to a block that starts as the root does.
	p.Put(fakeData, pageAt(0)+4096, fakeHeap, fakeRoot, 2<<20+leafSize)
	p.Put(pageAt(0)+4096, pageAt(0)+4096+1<<14)
	p.Put(fakeHeap+atSubprocess, fakeData, 0, arenaSlicesUnit, 1)
	p.Put(fakeRoot, fakeRoot+2<<20)
	p.Put(fakeRoot+fakeHeap/(slicesPerLeaf*sliceSize)*wordSize, fakeLeaf)
	for i := range uint64(fakePages) {
		p.Put(fakeLeaf+(i+1)*wordSize, descriptorOf(i))
		p.Put(descriptorOf(i), 0, pageAt(i)+40<<10, 40|64<<16|64<<32, 0, pageAt(i)|1, 1024, pageAt(i))
		p.Put(descriptorOf(i)+96, fakeHeap, i+1|1<<32)
		p.putBlocks(pageAt(i), plain)
	}
	return p
}

var fakeHeaps = []func() *fakeProcess{
	func() *fakeProcess { return newSegment(false) }, func() *fakeProcess { return newSegment(true) }, newArena,
}

func (p *fakeProcess) walk(ctx context.Context) (allocator.Usage, error) {
	w := New().Open(nil)
	w.Detect(p.maps)
	return w.Measure(&allocator.Walk{Context: ctx, Memory: p.Memory, Maps: p.maps, Attempts: 8})
}

func checkAnyWalk(t *testing.T, p *fakeProcess) {
	t.Helper()
	u, err := p.walk(t.Context())
	if len(p.Disturbed) > 0 {
		t.Errorf("the pages %#x were disturbed", p.Disturbed)
	}
	var classified int64
	for _, class := range u.Classes {
		classified += class.Bytes
	}
	if err == nil && (u.Untouched > u.Live || u.FreeResident > u.Free || u.Releasable+u.Stranded > u.FreeResident ||
		u.ReleasableShared > u.Releasable || uint64(classified) != u.Live || u.Live > 1<<40) {
		t.Errorf("got %+v", u)
	}
}

func TestSoundHeapsAreExact(t *testing.T) {
	for i, build := range fakeHeaps {
		p := build()
		p.SetState(pageAt(fakePages), 4<<20, target.Private)
		p.SetState(pageAt(0), sliceSize, target.Shared)
		p.maps[0].SharedDirty = sliceSize
		u, err := p.walk(t.Context())
		if err != nil || u.Live != fakeLive || u.Stranded != fakePages*sliceSize-fakeLive || u.Releasable != 4<<20 ||
			u.Untouched > 0 || u.IsEstimate || len(p.Disturbed) > 0 {
			t.Errorf("heap %d: got %+v, %v, and disturbed %#x", i, u, err, p.Disturbed)
		}
	}
}

func TestWhatMakesNoSenseGivesAReason(t *testing.T) {
	const unknown = "version of mimalloc"
	for name, c := range map[string]struct {
		heap   int
		change func(*fakeProcess)
		want   string
	}{
		"a list in a circle":       {0, func(p *fakeProcess) { p.Put(pageAt(2)+2048, pageAt(2)+1024) }, "corrupt (a broken list"},
		"a list that leads away":   {2, func(p *fakeProcess) { p.Put(pageAt(2), fakeData) }, "corrupt (a broken list"},
		"too many blocks":          {2, func(p *fakeProcess) { p.Put(descriptorOf(3)+16, 99|64<<16|64<<32) }, "corrupt (a broken desc"},
		"segments of another size": {0, func(p *fakeProcess) { p.Put(fakeDescriptors-tailSize, 1024, 2, 0, 1024) }, unknown},
		"no page map":              {2, func(p *fakeProcess) { p.Put(fakeRoot, 0) }, unknown},
		"descriptors in swap":      {2, func(p *fakeProcess) { p.SetState(descriptorOf(0), 1, target.Swapped) }, "in swap"},
		"a header in swap":         {0, func(p *fakeProcess) { p.SetState(fakeHeap, 1, target.Swapped) }, "in swap"},
		"another layout": {2, func(p *fakeProcess) {
			for i := range uint64(fakePages) {
				p.Put(descriptorOf(i)+40, pageAt(i), 1024)
			}
		}, unknown},
	} {
		p := fakeHeaps[c.heap]()
		c.change(p)
		if u, err := p.walk(t.Context()); err == nil || !strings.Contains(err.Error(), c.want) || len(p.Disturbed) > 0 {
			t.Errorf("%s: got %+v and %v, want %q; disturbed %#x", name, u, err, c.want, p.Disturbed)
		}
	}
}

func TestChangingHeapGivesAnEstimate(t *testing.T) {
	p, reads := newArena(), uint64(0)
	p.OnRead = func(uint64) { reads++; p.Put(descriptorOf(0)+24, reads*wordSize) }
	if u, err := p.walk(t.Context()); err != nil || !u.IsEstimate || u.Live != fakeLive {
		t.Errorf("got %+v, %v", u, err)
	}
}

func TestWalkOfAVastMappingEndsOnTime(t *testing.T) {
	p := newSegment(false)
	p.maps[0].Size = 64 << 40
	ctx, cancel := context.WithCancel(t.Context())
	p.OnRead = func(uint64) { cancel() }
	if _, err := p.walk(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func FuzzWalk(f *testing.F) {
	f.Add(uint8(0), newSegment(false).Seed(fakeDescriptors+80, 2))
	f.Add(uint8(0), newSegment(false).Seed(fakeDescriptors-tailSize+atKind, hugeKind))
	f.Add(uint8(1), newSegment(true).Seed(fakeDescriptors+112+atFirstBlock, pageAt(0)+8))
	f.Add(uint8(2), newArena().Seed(fakeLeaf+2*wordSize, descriptorOf(0)))
	f.Add(uint8(2), newArena().Seed(fakeHeap+atCounts, 2*arenaSlicesUnit))
	f.Add(uint8(2), newArena().Seed(descriptorOf(0)+40, 1<<20))
	f.Fuzz(func(t *testing.T, heap uint8, input []byte) {
		p := fakeHeaps[int(heap)%len(fakeHeaps)]()
		p.Scribble(input)
		checkAnyWalk(t, p)
	})
}
