package golang

import (
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// sizeClasses are the sizes to which the runtime rounds small objects up.
var sizeClasses = [...]int64{
	0, 8, 16, 24, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256, 288, 320, 352, 384, 416, 448, 480,
	512, 576, 640, 704, 768, 896, 1024, 1152, 1280, 1408, 1536, 1792, 2048, 2304, 2688, 3072, 3200, 3456, 4096, 4864, 5376,
	6144, 6528, 6784, 6912, 8192, 9472, 9728, 10240, 10880, 12288, 13568, 14336, 16384, 18432, 19072, 20480, 21760, 24576,
	27264, 28672, 32768,
}

// memstats begins with three heapStatsDelta, whose sum is the state of the heap.
// Each has counters of bytes, one of tiny objects, and then two tallies: what was
// allocated and what was freed.
const (
	generations = 3

	committedBytes = 0
	releasedBytes  = 1
	inHeapBytes    = 2
	inStackBytes   = 3 // the counters after it are the collector's own pages

	tallyWords = 2 + len(sizeClasses) // large bytes, large objects, objects by class
)

// The words of memstats after those, and after their generation and lock.
const (
	systemStackBytes = iota
	spanBytes
	_ // caches
	profilerBytes
	collectorBytes
	otherBytes
	_ // the time of the last collection
	_ // the sum of the pauses
	pauseLengths
	pauseEnds       = pauseLengths + rememberedPauses
	collectionCount = pauseEnds + rememberedPauses
	// lastCollection is on the monotonic clock. The collector's part of the CPU lies between.
	lastCollection = collectionCount + 2
)

const rememberedPauses = 256

func (r *release) deltaWords() int { return r.byteCounters + 1 + 2*tallyWords }

func (r *release) systemCounters() int { return generations*r.deltaWords() + 2 }

// counters is the runtime's own account, in the classes of runtime/metrics.
type counters struct {
	objects, unused, free, released, stacks, metadata int64
	// committed is the part of the heap's pages that has not been released.
	committed                   int64
	objectCount, totalAllocated int64
	collections                 uint32
	system                      words
	// live is what the last collection found reachable.
	live model.Amount
}

// parseCounters adds up memstats, and reports whether the counters can all be true. They may not be
// if the runtime was moving them from one generation to the next.
func parseCounters(r *release, memstats words) (counters, bool) {
	sum := func(field int) (total int64) {
		for generation := range generations {
			total += int64(memstats.at(generation*r.deltaWords() + field))
		}
		return total
	}
	tally := func(first int) (bytes, count int64) {
		bytes, count = sum(first), sum(first+1)
		for class, size := range sizeClasses {
			n := sum(first + 2 + class)
			bytes, count = bytes+n*size, count+n
		}
		return bytes, count
	}
	allocated, allocations := tally(r.byteCounters + 1)
	freed, frees := tally(r.byteCounters + 1 + tallyWords)
	c := counters{
		objects: allocated - freed, objectCount: allocations - frees, totalAllocated: allocated,
		committed: sum(committedBytes), released: sum(releasedBytes), stacks: sum(inStackBytes),
		system: memstats.from(r.systemCounters()),
	}
	for field := inStackBytes + 1; field < r.byteCounters; field++ {
		c.metadata += sum(field)
	}
	c.unused = sum(inHeapBytes) - c.objects
	c.free = c.committed - sum(inHeapBytes) - c.stacks - c.metadata
	c.stacks += int64(c.system.at(systemStackBytes))
	for field := spanBytes; field <= otherBytes; field++ {
		c.metadata += int64(c.system.at(field))
	}
	// As in the SDK: of its hash table the profiler touches a few pages.
	const profilerTableBytes = 180_000 * wordSize
	c.metadata -= int64(min(c.system.at(profilerBytes), profilerTableBytes))
	c.collections = uint32(c.system.at(collectionCount))

	for _, value := range []int64{c.objects, c.unused, c.free, c.released, c.stacks, c.metadata, c.objectCount} {
		if value < 0 || value >= maxAddress {
			return c, false
		}
	}
	return c, true
}

// pause returns when collection n, counted from 0, ended and how long it stopped
// the program. Only the last rememberedPauses are known.
func (c *counters) pause(n uint32) (end time.Time, length time.Duration) {
	i := int(n % rememberedPauses)
	return time.Unix(0, int64(c.system.at(pauseEnds+i))), time.Duration(c.system.at(pauseLengths + i))
}
