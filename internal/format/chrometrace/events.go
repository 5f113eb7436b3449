package chrometrace

import (
	"bytes"
	"io"
	"math"
	"strings"

	"github.com/memcensus/memcensus/internal/format/trace"
	"github.com/memcensus/memcensus/internal/model"
)

// reader indexes a trace, and then decodes the parts that the index asks for.
type reader struct {
	index *trace.Index[part]
	// times has the time of each dump by its id. In old traces every process has its own.
	times  map[string]int64
	taken  map[int64]bool
	heaps  map[int]*heapNames
	stacks *trace.Stacks
}

// part is one member of an event's "dumps".
type part struct {
	offset, size int64
	pid          int
	member       *member
	trigger      model.Trigger
	names        *heapNames
}

func newReader(file io.ReaderAt) *reader {
	r := &reader{
		stacks: trace.NewStacks(),
		times:  map[string]int64{}, taken: map[int64]bool{}, heaps: map[int]*heapNames{},
	}
	r.index = trace.NewIndex(file, r.decode)
	return r
}

// event is what we need of a trace event. Its keys come in any order.
type event struct {
	phase, name, categories, id, tid []byte
	pid                              int
	time, duration                   int64
	// value is the argument of a process's name or labels.
	value []byte
	parts []part
}

func readEvent(text []byte) (e event) {
	c := &cursor{data: text}
	nanoseconds := func() int64 { return int64(math.Round(max(-1<<52, min(c.number(), 1<<52)) * 1000)) }
	c.members(func(name []byte) {
		switch string(name) {
		case "ph":
			e.phase = c.text()
		case "name":
			e.name = c.text()
		case "cat":
			e.categories = c.text()
		case "id", "id2":
			e.id = c.text()
		case "tid":
			e.tid = c.text()
		case "pid":
			e.pid = int(int32(c.integer()))
		case "ts":
			e.time = nanoseconds()
		case "dur":
			e.duration = nanoseconds()
		case "args":
			c.members(func(name []byte) { e.readArgument(name, c) })
		}
	})
	return e
}

func (e *event) readArgument(name []byte, c *cursor) {
	switch string(name) {
	case "name", "labels":
		if isText, text := c.peek() == '"', c.text(); isText {
			e.value = text
		}
	case "dumps":
		c.members(func(name []byte) {
			if value, known := c.value(), members[string(name)]; known != nil && len(e.parts) < 2*len(members) {
				e.parts = append(e.parts, part{offset: int64(c.at - len(value)), size: int64(len(value)), member: known})
			}
		})
	}
}

// note takes the event at an offset into the index.
func (r *reader) note(text []byte, offset int64) {
	e := readEvent(text)
	phase := string(e.phase)
	switch {
	case phase == "M":
		r.noteMetadata(&e)
		return
	case phase == "v":
		r.noteDump(&e, text, offset)
		return
	case e.time > 0:
		r.index.See(e.time)
	}
	kind := trace.KindOf(string(e.categories), string(e.name))
	if kind == "" && !r.index.InSpan() {
		return
	}
	// Spans on a thread nest. The others pair by name and id.
	track := string(e.tid)
	if phase != "B" && phase != "E" {
		track = string(e.name) + "\x00" + string(e.id)
	}
	switch phase {
	case "B", "b", "S":
		r.index.Begin(e.time, e.pid, track, kind, string(e.name))
	case "E", "e", "F":
		r.index.End(e.time, e.pid, track)
	case "X", "I", "i", "R", "n":
		if kind != "" {
			r.index.Event(e.time, e.pid, kind, string(e.name), e.duration)
		}
	}
}

func (r *reader) noteMetadata(e *event) {
	switch string(e.name) {
	case "process_name":
		r.index.Process(e.pid).SetName(string(e.value))
	case "process_labels":
		// Commas join the labels, and titles have commas too.
		labels := strings.NewReplacer(",Subframe: ", "\x00Subframe: ", ", Subframe: ", "\x00Subframe: ").Replace(string(e.value))
		r.index.Process(e.pid).Labels = strings.Split(labels, "\x00")
	}
}

var triggers = map[string]model.Trigger{"periodic_interval": model.Periodic, "peak_memory_usage": model.Peak}

func (r *reader) noteDump(e *event, text []byte, offset int64) {
	if len(e.parts) == 0 {
		return
	}
	at, seen := r.times[string(e.id)]
	if len(e.id) == 0 {
		at = e.time
	} else if !seen {
		for at = e.time; r.taken[at] && at < e.time+1000; {
			at++
		}
		r.times[string(e.id)], r.taken[at] = at, true
	}
	for _, p := range e.parts {
		dump := r.index.Dump(at, false)
		switch p.member {
		case allocators:
			dump.Graphs++
			// A search that starts with a quote would stop at every string.
			if bytes.Contains(text[p.offset:p.offset+p.size], []byte(model.TracingRoot+`"`)) {
				p.member = tracedAllocators
			}
		case heapProfiles:
			p.names = r.noteHeapNames(e.pid, text[p.offset:p.offset+p.size])
		}
		p.offset, p.pid, p.trigger = offset+p.offset, e.pid, triggers[string(e.name)]
		dump.Parts = append(dump.Parts, p)
	}
}
