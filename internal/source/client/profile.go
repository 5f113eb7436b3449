package client

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// maxCounter bounds each sum over a profile. Cumulative counters outgrow the
// machine's memory, so it is far above maxClaimedBytes.
const maxCounter = 1 << 60

// profileReader holds one heap profile as the client sent it.
type profileReader struct {
	heap     string
	interval int64
	frames   []model.Line
	samples  []rawSample
	// The sums of the samples.
	allocatedBytes, allocatedCount, liveBytes int64
}

type rawSample struct {
	counters model.Sample
	frames   []int32 // indexes into profileReader.frames
	cut      bool
}

func newProfileReader(r *record) *profileReader {
	p := &profileReader{heap: r.name(r.field()), interval: r.optionalInteger("interval", 0, maxClaimedBytes)}
	if p.heap == "" {
		r.failf("a profile does not name its heap")
	}
	return p
}

func (p *profileReader) read(r *record) {
	if r.verb == "frame" {
		p.frames = append(p.frames, model.Line{
			Function: publicText(r),
			File:     publicText(r),
			Number:   int(r.integer(r.field(), 0, math.MaxInt32)),
		})
		return
	}
	var s rawSample
	c := &s.counters
	c.AllocatedBytes = r.integer(r.field(), 0, maxCounter-p.allocatedBytes)
	c.AllocatedCount = r.integer(r.field(), 0, maxCounter-p.allocatedCount)
	c.FreedBytes = r.integer(r.field(), 0, c.AllocatedBytes)
	c.FreedCount = r.integer(r.field(), 0, c.AllocatedCount)
	p.allocatedBytes += c.AllocatedBytes
	p.allocatedCount += c.AllocatedCount
	p.liveBytes += c.LiveBytes()
	if p.liveBytes > maxClaimedBytes {
		r.failf("the live bytes of profile %q add up to more than %d TiB; look for an overflow", p.heap, maxClaimedBytes>>40)
	}
	s.frames = p.readStack(r)
	s.cut = r.flag("cut")
	p.samples = append(p.samples, s)
}

// publicText reads a string field that has no private form.
func publicText(r *record) string {
	if text, private := r.text(r.field()); !private {
		return text
	}
	return withheld
}

func (p *profileReader) readStack(r *record) []int32 {
	field := r.field()
	if field == "" {
		return nil
	}
	depth := strings.Count(field, ",") + 1
	if depth > maxStackDepth {
		r.failf("a stack has more than %d frames", maxStackDepth)
		return nil
	}
	frames := make([]int32, 0, depth)
	for number := range strings.SplitSeq(field, ",") {
		frames = append(frames, int32(r.integer(number, 0, int64(len(p.frames))-1)))
	}
	return frames
}

// stackTable gives one process's stacks and frames the same pointers, and the
// same order, in every dump.
type stackTable struct {
	frames map[model.Line]numbered[model.Frame]
	stacks map[string]numbered[model.Stack] // by the numbers of the frames
	bytes  int                              // roughly what the two hold
}

// numbered is a value with its place in the order of first appearance.
type numbered[T any] struct {
	value  *T
	number int
}

// maxStackTableBytes is where a table starts afresh, so that a client cannot
// grow the recorder by inventing stacks.
const maxStackTableBytes = 128 << 20

// resolve returns the profile with one sample for each distinct stack.
func (t *stackTable) resolve(p *profileReader) model.Profile {
	if t.frames == nil || t.bytes > maxStackTableBytes {
		*t = stackTable{frames: map[model.Line]numbered[model.Frame]{}, stacks: map[string]numbered[model.Stack]{}}
	}
	frames := make([]numbered[model.Frame], len(p.frames))
	for i, line := range p.frames {
		frames[i] = t.frame(line)
	}
	ordered := make([]numbered[model.Sample], len(p.samples))
	for i := range p.samples {
		raw := &p.samples[i]
		stack := t.stack(raw, frames)
		raw.counters.Stack = stack.value
		ordered[i] = numbered[model.Sample]{&raw.counters, stack.number}
	}
	slices.SortFunc(ordered, func(a, b numbered[model.Sample]) int { return cmp.Compare(a.number, b.number) })

	profile := model.Profile{Heap: p.heap, Interval: p.interval}
	for i, sample := range ordered {
		if i == 0 || sample.number != ordered[i-1].number {
			profile.Samples = append(profile.Samples, model.Sample{Stack: sample.value.Stack})
		}
		sum := &profile.Samples[len(profile.Samples)-1]
		sum.AllocatedBytes += sample.value.AllocatedBytes
		sum.AllocatedCount += sample.value.AllocatedCount
		sum.FreedBytes += sample.value.FreedBytes
		sum.FreedCount += sample.value.FreedCount
	}
	return profile
}

const tableEntryBytes = 128

func (t *stackTable) frame(line model.Line) numbered[model.Frame] {
	frame, known := t.frames[line]
	if !known {
		frame = numbered[model.Frame]{&model.Frame{Lines: []model.Line{line}}, len(t.frames)}
		t.frames[line] = frame
		t.bytes += tableEntryBytes + len(line.Function) + len(line.File)
	}
	return frame
}

func (t *stackTable) stack(raw *rawSample, frames []numbered[model.Frame]) numbered[model.Stack] {
	key := make([]byte, 1, 128)
	if raw.cut {
		key[0] = 1
	}
	for _, index := range raw.frames {
		key = binary.AppendUvarint(key, uint64(frames[index].number))
	}
	stack, known := t.stacks[string(key)]
	if !known {
		stack = numbered[model.Stack]{&model.Stack{Frames: make([]*model.Frame, len(raw.frames)), Cut: raw.cut}, len(t.stacks)}
		for i, index := range raw.frames {
			stack.value.Frames[i] = frames[index].value
		}
		t.stacks[string(key)] = stack
		t.bytes += tableEntryBytes + len(key) + 8*len(raw.frames)
	}
	return stack
}
