package tcmalloc

import (
	"context"
	"errors"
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

// The fake heap has the largest pages, with which the tables are smallest. Its spans have a page each:
// slabs of which 100 blocks are handed out, then a large block, then a free span.
const (
	fakeShift              = mostPageShift
	fakePage               = 1 << fakeShift
	fakeHeap, fakeHeapSize = 0x5000_0000_0000, 16 << 20
	fakeData, fakeDataSize = 0x7f00_0000_0000, 1 << 20
	fakeSlabs              = 6
	fakeClass, fakeBatch   = 3, 32
	// One batch is in the transfer cache, and each of two threads has 5 blocks.
	fakeLive = (fakeSlabs*100-fakeBatch-2*5)<<10 + fakePage

	fakeRecords    = fakeHeap + 8<<20
	fakeCaches     = fakeHeap + 9<<20
	fakeLeaf       = fakeHeap + 10<<20
	fakeSizes      = fakeData + 4096
	fakeCentral    = fakeData + 8192
	fakeRoot       = fakeData + 1<<16
	fakeLists      = fakeRoot + wordSize<<15 + wordSize + 2*gnuSetSize
	fakeStatistics = fakeLists + 8*spanSize
)

var fakeClasses = []uint64{0, 8, 16, 1024, largestClass}

func newEmptyProcess() *fakeProcess {
	const writable = model.PermRead | model.PermWrite
	file := model.FileID{Inode: 1}
	return &fakeProcess{sourcetest.NewMemory(), allocator.Mappings{
		{Start: fakeHeap, Size: fakeHeapSize, Perms: writable, Anonymous: fakeHeapSize},
		{Start: fakeData - 1<<16, Size: 1 << 16, Perms: model.PermExec, File: file, Path: "/lib/libtcmalloc.so.4"},
		{Start: fakeData, Size: fakeDataSize, Perms: writable, File: file, Path: "/lib/libtcmalloc.so.4"},
	}}
}

func (p *fakeProcess) putSpan(i, counts uint64) {
	p.Put(fakeRecords+i*spanSize, fakeHeap>>fakeShift+i, 1, 0, 0, 0, counts)
	p.Put(fakeLeaf+i*wordSize, fakeRecords+i*spanSize)
	p.SetState(fakeHeap+i*fakePage, fakePage, target.Private)
}

func (p *fakeProcess) putHeads(address, count uint64) {
	for ; count > 0; address, count = address+spanSize, count-1 {
		p.Put(address+atNext, address, address)
	}
}

func newFakeProcess() *fakeProcess {
	p := newEmptyProcess()
	p.Put(fakeData, fakeCaches)
	p.Put(fakeSizes-maxClasses*intSize, fakeBatch<<32, fakeBatch|fakeBatch<<32, 2)
	p.Put(fakeSizes, 8<<32, 16|1024<<32, largestClass)
	for number, size := range fakeClasses {
		list := fakeCentral + uint64(number)*centralListSize
		p.Put(list+atCentralClass, uint64(number))
		p.putHeads(list+atCentralLists, 2)
		p.Put(fakeCaches+uint64(number)*listSize+atListBlockSize, size)
		p.Put(fakeCaches+1<<16+uint64(number)*listSize+atListBlockSize, size)
	}
	p.Put(fakeCentral+fakeClass*centralListSize+atSpanCount, fakeSlabs, fakeSlabs*(fakePage/1024-100))
	p.Put(fakeCentral+fakeClass*centralListSize+atUsedSlots, 1)
	for _, cache := range []uint64{fakeCaches, fakeCaches + 1<<16} {
		p.Put(cache+fakeClass*listSize+atListLength, 5)
		p.Put(cache+maxClasses*listSize+32, cache^1<<16)
	}

	p.Put(fakeRoot+fakeHeap>>(fakeShift+15)*wordSize, fakeLeaf)
	p.Put(fakeRoot+wordSize<<15, fakeData-8)
	p.putHeads(fakeLists, 8)
	p.Put(fakeStatistics, (fakeSlabs+2)*fakePage, fakePage)
	for i := range uint64(fakeSlabs) {
		p.putSpan(i, 100|fakeClass<<classShift)
	}
	p.putSpan(fakeSlabs, 0)
	p.putSpan(fakeSlabs+1, onFreeList<<locationShift)
	return p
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

func TestSoundHeapIsExact(t *testing.T) {
	p := newFakeProcess()
	p.SetState(fakeRecords, 1, target.Shared)
	u, err := p.walk(t.Context())
	if err != nil || u.Live != fakeLive || u.FreeResident != (fakeSlabs+2)*fakePage-fakeLive || u.Releasable != fakePage ||
		u.Stranded != fakeSlabs*(fakePage-100<<10) || u.IsEstimate || len(p.Disturbed) > 0 {
		t.Errorf("got %+v, %v, and disturbed %#x", u, err, p.Disturbed)
	}
}

func TestWhatMakesNoSenseGivesAReason(t *testing.T) {
	const unknown, sum = "version of tcmalloc", "corrupt (spans that do not add up"
	for name, c := range map[string]struct {
		change func(*fakeProcess)
		want   string
	}{
		"a lost span":       {func(p *fakeProcess) { p.Put(fakeLeaf+wordSize, 0) }, sum},
		"too many blocks":   {func(p *fakeProcess) { p.putSpan(1, 999|fakeClass<<classShift) }, sum},
		"a vast span":       {func(p *fakeProcess) { p.Put(fakeRecords+atLength, 1<<29) }, "corrupt (more memory"},
		"too many slots":    {func(p *fakeProcess) { p.Put(fakeCentral+centralListSize+atUsedSlots, 65) }, "corrupt (a broken central"},
		"other lists":       {func(p *fakeProcess) { p.Put(fakeLists+3*spanSize+atNext, 0, 0) }, unknown},
		"other classes":     {func(p *fakeProcess) { p.Put(fakeSizes+2*wordSize, 4096) }, unknown},
		"records in swap":   {func(p *fakeProcess) { p.SetState(fakeRecords, 1, target.Swapped) }, "in swap"},
		"variables in swap": {func(p *fakeProcess) { p.SetState(fakeSizes, 1, target.Swapped) }, "in swap"},
	} {
		p := newFakeProcess()
		c.change(p)
		if u, err := p.walk(t.Context()); err == nil || !strings.Contains(err.Error(), c.want) || len(p.Disturbed) > 0 {
			t.Errorf("%s: got %+v and %v, want %q; disturbed %#x", name, u, err, c.want, p.Disturbed)
		}
	}
}

func TestCacheInSwapGivesAnEstimate(t *testing.T) {
	p := newFakeProcess()
	p.SetState(fakeCaches+1<<16, 1, target.Swapped)
	if u, err := p.walk(t.Context()); err != nil || !u.IsEstimate || u.Live != fakeLive+5<<10 || len(p.Disturbed) > 0 {
		t.Errorf("got %+v, %v, and disturbed %#x", u, err, p.Disturbed)
	}
}

func TestChangingHeapGivesAnEstimate(t *testing.T) {
	p, reads := newFakeProcess(), uint64(0)
	p.OnRead = func(uint64) { reads++; p.Put(fakeCaches+listSize, fakeHeap+reads*wordSize) }
	if u, err := p.walk(t.Context()); err != nil || !u.IsEstimate || u.Live != fakeLive {
		t.Errorf("got %+v, %v", u, err)
	}
}

func TestWalkOfAVastMapEndsOnTime(t *testing.T) {
	p := newFakeProcess()
	p.maps[0].Size = 1 << 40
	for at := uint64(fakeRoot); at < fakeRoot+wordSize<<15; at += wordSize {
		p.Put(at, fakeLeaf)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	p.OnRead = func(address uint64) {
		if address == fakeLeaf {
			cancel()
		}
	}
	if _, err := p.walk(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func FuzzWalk(f *testing.F) {
	p := newFakeProcess()
	f.Add(p.Seed(fakeRecords+atLength, 2))
	f.Add(p.Seed(fakeLeaf+wordSize, fakeRecords))
	f.Add(p.Seed(fakeCaches+fakeClass*listSize+atListLength, 1<<20))
	f.Add(p.Seed(fakeRecords+atCounts, returned<<locationShift))
	f.Fuzz(func(t *testing.T, input []byte) {
		p := newFakeProcess()
		p.Scribble(input)
		checkAnyWalk(t, p)
	})
}
