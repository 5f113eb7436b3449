package allocator

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	// statesAtOnce is how many pages a Tally looks up together.
	statesAtOnce = 512
	// maxExactClasses is more size classes than any allocator has.
	maxExactClasses  = 256
	stepsPerDoubling = 4
)

// CannotCompact follows the name of an allocator in an Advice.Compact, if it has no remedy.
const CannotCompact = " cannot move blocks, so it will reuse that for blocks of the same sizes, " +
	"and return it only once their neighbours are freed too"

// Slab is a run of pages that an allocator has divided into blocks of one size.
type Slab struct {
	Span
	// Blocks is the part that has been divided so far. It lies within the slab.
	Blocks    Span
	BlockSize uint64
	// Live is the number of blocks that are in use. They fit into Blocks.
	Live uint64
	// IsLarge is true for one block that has no size class.
	IsLarge bool
	// ClassSize, unless 0, is that of a class which also has blocks larger than these.
	ClassSize uint64
}

// Tally adds up one pass over a heap of slabs. It is fastest from low addresses to high. After an error
// it adds nothing more, and Err returns that.
type Tally struct {
	Usage
	*Reader
	walk    *Walk
	err     error
	classes map[uint64]*model.SizeClass
	// room is how many more addresses the target can credibly claim.
	room uint64

	states      []target.PageState
	statesStart uint64
	hasSharers  bool

	// doubtful is the size of what made no sense, and damage the first such thing.
	doubtful uint64
	damage   error
	watched  []watched
}

// Err returns what has ended the pass, if anything has.
func (t *Tally) Err() error { return t.err }

// AddSlab counts a slab, and returns the bytes of it that are free and resident, and shared among those.
// Where only some of its pages are resident, live and free blocks are taken to have like shares of them.
func (t *Tally) AddSlab(s Slab) (free, shared uint64) {
	before, sharedBefore := t.measure(Span{s.Start, s.Blocks.Start})
	blocks, sharedBlocks := t.measure(s.Blocks)
	after, sharedAfter := t.measure(Span{s.Blocks.End, s.End})
	live := s.Live * s.BlockSize
	liveResident := portion(blocks, live, s.Blocks.Size())
	free = before + blocks + after - liveResident

	t.Live += live
	t.Untouched += live - liveResident
	t.Free += s.Size() - live
	t.FreeResident += free
	if live > 0 && !s.IsLarge {
		t.Stranded += blocks - liveResident
	}
	class := t.class(max(s.BlockSize, s.ClassSize), s.IsLarge)
	class.Count += int64(s.Live)
	class.Bytes += int64(live)
	class.Free += int64(s.Blocks.Size() - live)
	return free, min(free, sharedBefore+sharedBlocks+sharedAfter)
}

// AddUnused counts memory that is in no slab, and returns the resident bytes, and the shared among those.
func (t *Tally) AddUnused(s Span) (resident, shared uint64) {
	resident, shared = t.measure(s)
	t.Free += resident
	t.FreeResident += resident
	return resident, shared
}

// AddMetadata counts the allocator's own tables.
func (t *Tally) AddMetadata(s Span) {
	resident, _ := t.measure(s)
	t.Metadata += resident
}

// AddReleasable notes free memory that the advice would return.
func (t *Tally) AddReleasable(resident, shared uint64) {
	t.Releasable += resident
	t.ReleasableShared += shared
}

// MoveToFree takes blocks out of the live ones, since they wait in a cache. It returns their bytes.
func (t *Tally) MoveToFree(blockSize, count uint64) uint64 {
	class := t.class(blockSize, false)
	count = min(count, uint64(class.Count), uint64(class.Bytes)/blockSize)
	bytes := count * blockSize
	class.Count -= int64(count)
	class.Bytes -= int64(bytes)
	class.Free += int64(bytes)

	resident := min(bytes, t.Live-t.Untouched)
	t.Live -= bytes
	t.Untouched -= bytes - resident
	t.Free += bytes
	t.FreeResident += resident
	return bytes
}

// Claim notes addresses that are the allocator's.
func (t *Tally) Claim(s Span) {
	if n := len(t.Mapped) - 1; n >= 0 && t.Mapped[n].End == s.Start {
		t.Mapped[n].End = s.End
	} else {
		t.Mapped = append(t.Mapped, s)
	}
}

// class returns the class of a size. Large blocks are counted in a few steps for each doubling.
func (t *Tally) class(size uint64, isLarge bool) *model.SizeClass {
	if isLarge || len(t.classes) >= maxExactClasses && t.classes[size] == nil {
		size = AlignUp(size, max(1, uint64(1)<<bits.Len64(size-1)/(2*stepsPerDoubling)))
	}
	class := t.classes[size]
	if class == nil {
		class = &model.SizeClass{Size: int64(size)}
		t.classes[size] = class
	}
	return class
}

// usage returns the sums, with the classes in order.
func (t *Tally) usage() Usage {
	usage := t.Usage
	for class := range maps.Values(t.classes) {
		if class.Count > 0 || class.Free > 0 {
			usage.Classes = append(usage.Classes, *class)
		}
	}
	slices.SortFunc(usage.Classes, func(a, b model.SizeClass) int { return cmp.Compare(a.Size, b.Size) })
	return usage
}

// measure returns the bytes of s that are resident or swapped, and how many of them other processes map too.
func (t *Tally) measure(s Span) (resident, shared uint64) {
	if t.err == nil && (s.End >= maxAddress || s.Size() > t.room) {
		t.err = Damage{"more memory than the process has", s.Start}
	}
	t.room -= min(s.Size(), t.room)
	for address := s.Start; address < s.End && t.err == nil; {
		i := (address - t.statesStart) >> pageShift
		if i >= uint64(len(t.states)) {
			t.lookUp(AlignDown(address, target.PageSize))
			continue
		}
		next := min(AlignDown(address, target.PageSize)+target.PageSize, s.End)
		switch state := t.states[i]; {
		case state == target.Private || state == target.Swapped:
			resident += next - address
		case state == target.Shared && t.hasSharers: // otherwise it is the page of zeros
			resident += next - address
			shared += next - address
		}
		address = next
	}
	return resident, shared
}

func (t *Tally) lookUp(start uint64) {
	t.states, t.statesStart = slices.Grow(t.states[:0], statesAtOnce)[:statesAtOnce], start
	t.hasSharers = t.walk.Maps.sharesAny(Span{start, start + statesAtOnce*target.PageSize})
	t.err = cmp.Or(AsDamage(t.walk.Memory.PageStates(start, t.states), start), t.walk.Advance(statesAtOnce*WordSize))
}

// portion returns amount × part ÷ whole, for a part that is no more than the whole.
func portion(amount, part, whole uint64) uint64 {
	if part >= whole {
		return min(amount, part)
	}
	high, low := bits.Mul64(amount, part)
	quotient, _ := bits.Div64(high, low, whole)
	return quotient
}
