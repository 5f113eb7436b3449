package glibc

import (
	"context"
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/allocator"
	"github.com/memcensus/memcensus/internal/target"
)

// fakeProcess is a libc's data followed by a brk heap, for the states that cannot
// be arranged in a real process at will.
type fakeProcess struct {
	target.Memory // the walk calls only the methods below
	bytes         []byte
	pages         []target.PageState
	// onRead runs after each read of the heap.
	onRead func()
	// touched holds the pages that a real read would have faulted in or copied.
	touched []uint64
}

// The fake arena has the layout of glibc 2.36.
const (
	atFastbins  = 16
	atTop       = 96
	atBins      = atTop + topToBins
	atLastBin   = atTop + topToLastBin
	atNext      = atTop + topToNext
	atSystemMem = atNext + 3*wordSize
)

const (
	fakeArena      = 0x1010_0000
	fakeParameters = fakeArena + 3000
	fakeHeap       = fakeArena + 64<<10
	fakeBlocks     = 16
	fakeBlockSize  = 128 << 10
	fakeTop        = fakeHeap + fakeBlocks*fakeBlockSize
	fakeEnd        = fakeTop + fakeBlockSize
)

// newFakeProcess has every other block free, the first one too.
func newFakeProcess() *fakeProcess {
	p := &fakeProcess{bytes: make([]byte, fakeEnd-fakeArena), onRead: func() {}}
	p.pages = slices.Repeat([]target.PageState{target.Private}, len(p.bytes)/int(target.PageSize))
	for bin := uint64(fakeArena + atBins); bin <= fakeArena+atLastBin; bin += 2 * wordSize {
		p.put(bin, bin-headerSize, bin-headerSize)
	}
	p.put(fakeArena+atTop, fakeTop)
	p.put(fakeArena+atNext, fakeArena, 0, 1, fakeEnd-fakeHeap)
	p.put(fakeParameters-4*wordSize, defaultMmapLimit, 0, 0, 0, fakeHeap)
	for i := range uint64(fakeBlocks + 1) {
		p.put(fakeHeap+i*fakeBlockSize, fakeBlockSize, fakeBlockSize|(1-i%2))
	}
	return p
}

func (p *fakeProcess) put(address uint64, words ...uint64) {
	for i, w := range words {
		binary.NativeEndian.PutUint64(p.bytes[address-fakeArena+uint64(i)*wordSize:], w)
	}
}

func (p *fakeProcess) page(address uint64) *target.PageState {
	if address < fakeArena || address >= fakeEnd {
		return new(target.Absent)
	}
	return &p.pages[(address-fakeArena)/target.PageSize]
}

func (p *fakeProcess) PageStates(address uint64, into []target.PageState) error {
	for i := range into {
		into[i] = *p.page(address + uint64(i)*target.PageSize)
	}
	return nil
}

func (p *fakeProcess) ReadResident(into []byte, address uint64, state target.PageState) error {
	for page := allocator.AlignDown(address, target.PageSize); page < address+uint64(len(into)); page += target.PageSize {
		if *p.page(page) < state {
			p.touched = append(p.touched, page)
		}
	}
	copy(into, p.bytes[address-fakeArena:])
	if address >= fakeHeap {
		p.onRead()
	}
	return nil
}

func (p *fakeProcess) walk() (allocator.Usage, error) { return p.walkWithin(context.Background()) }

func (p *fakeProcess) walkWithin(ctx context.Context) (allocator.Usage, error) {
	const writable = model.PermRead | model.PermWrite
	w := allocator.Walk{Context: ctx, Memory: p, Attempts: 2, Maps: allocator.Mappings{
		{Start: fakeArena, Size: fakeHeap - fakeArena, Perms: writable, Path: "/lib/libc.so.6", Category: model.CategoryCode},
		{Start: fakeHeap, Size: fakeEnd - fakeHeap, Perms: writable, Path: "[heap]", Category: model.CategoryMalloc},
	}}
	return Allocator{}.Measure(&w)
}

func TestSwappedBlocksCountAndSwappedHeadersAreNotRead(t *testing.T) {
	p := newFakeProcess()
	*p.page(fakeHeap + target.PageSize) = target.Swapped
	const free = (fakeBlocks/2 + 1) * fakeBlockSize
	want := allocator.Usage{Live: fakeBlocks / 2 * fakeBlockSize, Free: free, FreeResident: free, Releasable: free - (fakeBlocks/2+1)*target.PageSize}
	if got, err := p.walk(); !reflect.DeepEqual(sizes(got), want) || err != nil {
		t.Errorf("got %+v and the error %v, want %+v", got, err, want)
	}
	for _, address := range []uint64{fakeTop, fakeArena} {
		*p.page(address) = target.Swapped
		if _, err := p.walk(); !errors.Is(err, allocator.ErrSwapped) {
			t.Errorf("with %#x in swap, the error is %v", address, err)
		}
	}
	if len(p.touched) > 0 {
		t.Errorf("the pages %#x were brought back", p.touched)
	}
}

func TestArenaThatMovesIsEstimated(t *testing.T) {
	for name, disturb := range map[string]func(*fakeProcess){
		"locked": func(p *fakeProcess) { p.put(fakeArena+atLock, 1) },
		"a bin changes": func(p *fakeProcess) {
			next := uint64(fakeHeap)
			p.onRead = func() { next += headerSize; p.put(fakeArena+atBins, next) }
		},
	} {
		p := newFakeProcess()
		disturb(p)
		if got, err := p.walk(); !got.IsEstimate || got.Live != fakeBlocks/2*fakeBlockSize || err != nil {
			t.Errorf("%s: got %+v and the error %v", name, got, err)
		}
	}
}

func TestEstimateFindsItsWayBackOrGivesUp(t *testing.T) {
	p := newFakeProcess()
	p.put(fakeArena+atLock, 1)
	const small = 1024
	for address := uint64(fakeHeap); address < fakeTop; address += small {
		p.put(address, small, small|(1-address/small%2))
	}
	p.put(fakeHeap+100*small+wordSize, 0x4141414141414141)
	if got, err := p.walk(); err != nil || got.Live < (fakeTop-fakeHeap)/2-small || got.Live > (fakeTop-fakeHeap)/2+2*small {
		t.Errorf("with one header lost, got %+v and the error %v", got, err)
	}
	clear(p.bytes[fakeHeap-fakeArena:][:(fakeTop-fakeHeap)/2])
	if _, err := p.walk(); !errors.Is(err, allocator.ErrChanged) {
		t.Errorf("with half of them lost, the error is %v", err)
	}
}

func TestEverySizeIsInTheFirstClassThatHoldsIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.Uint64Range(2, 1<<44).Draw(t, "size") * headerSize
		if class := classOf(size); int64(size) > largestIn(class) || int64(size) <= largestIn(class-1) {
			t.Fatalf("its class holds %d to %d bytes", largestIn(class-1)+1, largestIn(class))
		}
	})
}

func TestArenaThatSettlesIsWalkedAgain(t *testing.T) {
	p := newFakeProcess()
	p.onRead = func() { p.put(fakeArena+atBins, fakeHeap) }
	if got, err := p.walk(); got.Live != fakeBlocks/2*fakeBlockSize || err != nil {
		t.Errorf("got %+v and the error %v", got, err)
	}
}

func TestWalkEndsWhenItsTimeIsUp(t *testing.T) {
	p := newFakeProcess()
	for address := uint64(fakeHeap); address < fakeTop; address += 1024 {
		p.put(address, 0, 1024|previousInUse)
	}
	ctx, cancel := context.WithCancel(context.Background())
	p.onRead = cancel
	if _, err := p.walkWithin(ctx); err == nil || !strings.Contains(allocator.Explain(err), "raise --timeout") {
		t.Errorf("the error is %v", err)
	}
}

func TestAnotherLayoutIsNotGuessedAt(t *testing.T) {
	p := newFakeProcess()
	p.put(fakeArena+atNext, fakeArena+2*wordSize)
	if _, err := p.walk(); !errors.Is(err, errNotGlibc) {
		t.Errorf("the error is %v", err)
	}
}

func TestScribbledHeapNeverYieldsImpossibleSizes(t *testing.T) {
	places := []uint64{fakeArena + atLock, fakeArena + atFastbins, fakeArena + atTop, fakeArena + atNext, fakeArena + atSystemMem, fakeParameters}
	for address := uint64(fakeHeap); address <= fakeTop; address += fakeBlockSize {
		places = append(places, address, address+wordSize, address+headerSize)
	}
	values := rapid.OneOf(rapid.Uint64(), rapid.SampledFrom(places), rapid.Uint64Range(0, 64), rapid.Uint64Range(0, 2*fakeEnd))
	rapid.Check(t, func(t *rapid.T) {
		p := newFakeProcess()
		for range rapid.IntRange(1, 3).Draw(t, "scribbles") {
			p.put(rapid.SampledFrom(places).Draw(t, "place"), values.Draw(t, "value"))
			*p.page(rapid.Uint64Range(fakeHeap, fakeEnd).Draw(t, "page")) = target.PageState(rapid.IntRange(0, 3).Draw(t, "state"))
		}
		u, err := p.walk()
		if len(p.touched) > 0 {
			t.Fatalf("the pages %#x were disturbed", p.touched)
		}
		if err == nil && (u.Live > 2*growthSlack || u.Untouched > u.Live || u.FreeResident > u.Free || u.Releasable > u.FreeResident) {
			t.Fatalf("got %+v", u)
		}
	})
}

func sizes(u allocator.Usage) (sum allocator.Usage) {
	sum.Add(u)
	return sum
}
