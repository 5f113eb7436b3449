package golang

import (
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/agent"
)

// The profiler keeps a list of buckets, the newest first, one for each stack and
// size. After these words come the return addresses, and then the counts: those
// that are published, and those of three collections to come. Each set begins
// with the allocations and the frees.
const (
	bucketNext  = 1
	bucketKind  = 2
	bucketHash  = 3
	bucketSize  = 4
	bucketDepth = 5
	bucketWords = 6

	heapBucket = 1
	countSets  = 4

	maxDepth = 2048
	// maxFrames bounds the frames in all buckets of a process.
	maxFrames = 8 << 20
)

// The reasons for having no stacks.
var (
	errProfilerOff = errors.New("it has no Go heap profile: " +
		"the linker turns the profiler off in a program that never asks for one, " +
		"and so does a MemProfileRate of 0; importing net/http/pprof turns it on")
	errNoProfiler    = errors.New("its Go heap profile was not found; the SDK reports it from inside")
	errTooManyFrames = fmt.Errorf("its Go heap profile has more than the limit of %d million frames", maxFrames>>20)
)

// profileReader follows the heap profile of one process. A bucket never moves and
// its stack never changes, so each stack is read once.
type profileReader struct {
	newest     uint64
	buckets    []bucket // the oldest first
	stacks     []*model.Stack
	numbers    map[uint64]int32 // of the stacks, by the hash of their addresses
	frameCount int
}

type bucket struct {
	counts uint64
	size   uint64 // of each of its objects
	stack  int32
}

// frameAt returns the frame for a virtual address inside a call.
type frameAt func(address uint64) *model.Frame

func (p *profileReader) read(v *view, at profilerVariables, frame frameAt) (model.Profile, error) {
	rate, err := v.words(v.bias+at.rate, 1)
	if err != nil {
		return model.Profile{}, err
	}
	interval := int64(rate.at(0))
	if interval <= 0 {
		return model.Profile{}, errProfilerOff
	}
	if interval == 1 {
		interval = 0 // every allocation is recorded
	}
	newest, err := v.words(v.bias+at.buckets, 1)
	if err != nil {
		return model.Profile{}, err
	}
	cached := v.cached()
	loadedFrame := func(address uint64) *model.Frame { return frame(address - v.bias) }
	if err := p.addBuckets(cached, newest.at(0), loadedFrame); err != nil {
		return model.Profile{}, err
	}
	samples, err := p.samples(cached, interval, v.countWords, 1)
	if err == nil && len(samples) == 0 {
		// Before the first collection pprof, too, shows what is not yet published.
		samples, err = p.samples(cached, interval, v.countWords, countSets)
	}
	return model.Profile{Heap: wellknown.Go, Interval: interval, Samples: samples}, err
}

// addBuckets reads the buckets that are new since the last call.
func (p *profileReader) addBuckets(m reader, newest uint64, frame frameAt) error {
	var added []bucket
	frameCount := p.frameCount
	header, buffer := make(words, wordSize*bucketWords), make(words, wordSize*maxDepth)
	seen := map[uint64]bool{}
	for address := newest; address != p.newest; address = header.at(bucketNext) {
		if err := m.read(address, header); err != nil {
			return err
		}
		depth := header.at(bucketDepth)
		if seen[address] || header.at(bucketKind) != heapBucket || depth > maxDepth {
			return errUnrecognized
		}
		seen[address] = true
		// A bucket costs about as much as this many frames.
		const bucketCost = 8
		frameCount += int(depth) + bucketCost
		if frameCount > maxFrames {
			return errTooManyFrames
		}
		calls := buffer[:wordSize*depth]
		if err := m.read(address+wordSize*bucketWords, calls); err != nil {
			return err
		}
		if runtimeHash(calls, header.at(bucketSize)) != header.at(bucketHash) {
			return errUnrecognized
		}
		counts := address + wordSize*(bucketWords+depth)
		added = append(added, bucket{counts, header.at(bucketSize), p.stackNumber(calls, frame)})
	}
	slices.Reverse(added)
	p.newest, p.buckets, p.frameCount = newest, append(p.buckets, added...), frameCount
	return nil
}

// runtimeHash is Jenkins's one-at-a-time hash, as the runtime applies it to a bucket.
func runtimeHash(calls words, size uint64) (hash uint64) {
	mix := func(value uint64) {
		hash = (hash + value) * (1 + 1<<10)
		hash ^= hash >> 6
	}
	for i := range calls.count() {
		mix(calls.at(i))
	}
	mix(size)
	hash *= 1 + 1<<3
	return hash ^ hash>>11
}

var stackSeed = maphash.MakeSeed()

// stackNumber returns the number of a stack, which ends at the program's own call, not inside the allocator.
func (p *profileReader) stackNumber(calls words, frame frameAt) int32 {
	for inner := calls; inner.count() > 0; inner = inner.from(1) {
		name := frame(inner.at(0) - 1).Names()[0]
		if !strings.HasPrefix(name, "runtime.") && !strings.HasPrefix(name, "internal/runtime/") {
			calls = inner
			break
		}
	}
	key := maphash.Bytes(stackSeed, calls)
	if number, known := p.numbers[key]; known {
		return number
	}
	stack := &model.Stack{Frames: make([]*model.Frame, 0, calls.count())}
	for i := calls.count() - 1; i >= 0; i-- {
		stack.Frames = append(stack.Frames, frame(calls.at(i)-1))
	}
	// From Go 1.23 on the runtime keeps 128 frames, and before that 32.
	const shallowestCut = 24
	if calls.count() > 0 && stack.Frames[0].Names()[0] == "runtime.goexit" {
		stack.Frames = stack.Frames[1:]
	} else {
		stack.Cut = calls.count() >= shallowestCut
	}
	if p.numbers == nil {
		p.numbers = map[uint64]int32{}
	}
	p.numbers[key], p.stacks = int32(len(p.stacks)), append(p.stacks, stack)
	return p.numbers[key]
}

// samples adds up the first sets of counts of each bucket.
func (p *profileReader) samples(m reader, interval int64, countWords, sets int) ([]model.Sample, error) {
	samples := make([]model.Sample, len(p.stacks))
	counts := make(words, wordSize*countWords*sets)
	for _, b := range p.buckets {
		if err := m.read(b.counts, counts); err != nil {
			return nil, err
		}
		var allocations, frees float64
		for set := range sets {
			allocations += float64(counts.at(set * countWords))
			frees += float64(counts.at(set*countWords + 1))
		}
		samples[b.stack].Stack = p.stacks[b.stack]
		addEstimate(&samples[b.stack], allocations, frees, float64(b.size), interval)
	}
	return slices.DeleteFunc(samples, func(s model.Sample) bool { return s.AllocatedCount == 0 }), nil
}

// addEstimate scales counts up by the chance that an object of their size is
// sampled. The live and the allocated values both come out as pprof's do.
func addEstimate(sample *model.Sample, allocations, frees, size float64, interval int64) {
	allocated, freed := allocations*size, frees*size
	if allocations == 0 || allocated == 0 {
		return
	}
	const most = 1 << 60
	scale := min(agent.Weight(size, interval), most)
	scaled := func(n float64) int64 { return int64(min(max(0, n)*scale, most)) }
	sample.AllocatedBytes += scaled(allocated)
	sample.AllocatedCount += scaled(allocations)
	sample.FreedBytes += scaled(allocated) - scaled(allocated-freed)
	sample.FreedCount += scaled(allocations) - scaled(allocations-frees)
}
