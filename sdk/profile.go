package memcensus

import (
	"strconv"

	"github.com/memcensus/memcensus/sdk/internal/wire"
)

// Profile says which call stacks allocated from one heap, such as that of an
// embedded interpreter. The Go heap's profile is built in.
type Profile struct {
	Heap string
	// Interval is the mean number of bytes between samples, or 0 if every
	// allocation is counted. Either way the samples give estimates of the whole.
	Interval int64
	Samples  []Sample
}

// Sample holds the counters of one call stack, since the process started.
type Sample struct {
	Stack []Frame // outermost first
	Cut   bool    // outer frames are missing

	AllocatedBytes, AllocatedCount int64
	FreedBytes, FreedCount         int64
}

// Frame is a place in a function.
type Frame struct {
	Function string
	File     string
	Line     int
}

// Profile reports a heap profile. It does nothing unless the dump is [Detailed].
func (r *Report) Profile(p Profile) {
	if r.Detail() != Detailed {
		return
	}
	e := newProfileEncoder(p.Heap, p.Interval)
	for _, sample := range p.Samples {
		e.add(sample)
	}
	e.addTo(r)
}

// profileEncoder writes each distinct frame once, before the first sample that
// needs it.
type profileEncoder struct {
	records wire.Line
	numbers map[Frame]int64
	stack   []byte
}

func newProfileEncoder(heap string, interval int64) *profileEncoder {
	return &profileEncoder{
		records: wire.Line{}.Begin("profile").Text(heap).Key("interval").Int(interval).End(),
		numbers: map[Frame]int64{},
	}
}

func (e *profileEncoder) add(s Sample) {
	const maxDepth = 512
	if extra := len(s.Stack) - maxDepth; extra > 0 {
		s.Stack, s.Cut = s.Stack[extra:], true
	}
	e.stack = append(e.stack[:0], ' ')
	for i, frame := range s.Stack {
		if i > 0 {
			e.stack = append(e.stack, ',')
		}
		e.stack = strconv.AppendInt(e.stack, e.number(frame), 10)
	}
	e.records = e.records.Begin("sample").Int(s.AllocatedBytes).Int(s.AllocatedCount).Int(s.FreedBytes).Int(s.FreedCount)
	e.records = append(e.records, e.stack...)
	if s.Cut {
		e.records = e.records.Key("cut").Int(1)
	}
	e.records = e.records.End()
}

func (e *profileEncoder) number(frame Frame) int64 {
	number, known := e.numbers[frame]
	if !known {
		number = int64(len(e.numbers))
		e.numbers[frame] = number
		e.records = e.records.Begin("frame").Text(frame.Function).Text(frame.File).Int(int64(max(0, frame.Line))).End()
	}
	return number
}

func (e *profileEncoder) addTo(r *Report) {
	r.section().Declare("", func(l wire.Line) wire.Line { return append(l, e.records...) })
}
