package dmd

import (
	"errors"
	"fmt"
	"io"
	"slices"
)

const version = 5

// The limits of a file. One from a whole browser session stays far below them.
const (
	// maxIDs bounds each of traces, frames, and groups of like blocks.
	maxIDs = 4_000_000
	// maxTraceFrames bounds the frames of all traces together.
	maxTraceFrames = 64_000_000
	maxTextBytes   = 1 << 30
	maxHeapBytes   = 1 << 56
)

// id numbers a trace or a frame in the order of first mention, from 1. 0 is none.
type id int32

// table holds the traces or the frames, which are mentioned before they are defined.
type table[T any] struct {
	ids     map[string]id
	entries []entry[T]
}

type entry[T any] struct {
	name    string
	value   T
	defined bool
}

// origin is what like blocks have in common. DMD keeps two reports at most.
type origin struct {
	allocation  id
	reports     [2]id
	reportCount uint8
}

type group struct {
	origin
	bytes, count int64
}

// file is a DMD file with its blocks added up. The blocks are not kept.
type file struct {
	mode   string
	groups []group
	traces table[[]id] // innermost frame first
	frames table[string]
}

type parser struct {
	stream
	file
	positions map[origin]int

	heapBytes, blockCount  int64
	textBytes, traceFrames int
}

func parse(r io.Reader) (*file, error) {
	p := &parser{stream: newStream(r), positions: map[origin]int{}}
	sections := map[string]func(){
		"version":    p.checkVersion,
		"invocation": func() { p.object(p.invocationField) },
		"blockList":  func() { p.array(p.block) },
		"traceTable": func() { p.object(p.trace) },
		"frameTable": func() { p.object(p.frame) },
	}
	p.object(func(name []byte) {
		if read, known := sections[string(name)]; read != nil {
			sections[string(name)] = nil
			read()
		} else if known {
			p.damaged("it is there twice")
		}
	})
	if p.HasMore() {
		return nil, errors.New("more follows the end of the DMD file; give one process's file at a time")
	}
	if p.Err != nil {
		return nil, p.explain()
	}
	for _, name := range []string{"version", "blockList", "traceTable", "frameTable"} {
		if sections[name] != nil {
			return nil, fmt.Errorf("the DMD file lacks its %q; have Firefox write it again", name)
		}
	}
	if p.mode == "" {
		return nil, errors.New(`the DMD file lacks the "mode" of its "invocation"; have Firefox write it again`)
	}
	return &p.file, nil
}

func (p *parser) checkVersion() {
	if found := p.number(); found != version {
		p.Abort(fmt.Errorf("the DMD file has version %d, and memcensus reads version %d; use the dmd.py of the Firefox that wrote it",
			found, version))
	}
}

func (p *parser) invocationField(name []byte) {
	if string(name) != "mode" {
		return
	}
	p.mode = string(p.text())
	if !slices.Contains([]string{darkMatter, live, cumulative, scan}, p.mode) {
		p.Abort(fmt.Errorf("the DMD file has the mode %.40q; memcensus reads dark-matter, live, cumulative and scan", p.mode))
	}
}

// block reads one record of like blocks. The address and contents of scan mode are skipped.
func (p *parser) block() {
	var from origin
	requested, slop, count := int64(-1), int64(0), int64(1)
	p.object(func(name []byte) {
		switch string(name) {
		case "req":
			requested = p.number()
		case "slop":
			slop = p.number()
		case "num":
			count = p.number()
		case "alloc":
			from.allocation = p.traces.intern(p, p.text())
		case "reps":
			p.array(func() { p.report(&from) })
		}
	})
	switch {
	case requested < 0:
		p.damaged(`the block lacks its size, "req"`)
	case count > (maxHeapBytes-max(p.heapBytes, p.blockCount))/max(1, requested+slop):
		p.damaged("the blocks add up to over 64 PiB")
	default:
		p.add(from, (requested+slop)*count, count)
	}
}

func (p *parser) report(from *origin) {
	trace := p.traces.intern(p, p.text())
	if int(from.reportCount) < len(from.reports) {
		from.reports[from.reportCount] = trace
		from.reportCount++
	}
}

func (p *parser) add(from origin, bytes, count int64) {
	at, seen := p.positions[from]
	if !seen {
		at = len(p.groups)
		p.positions[from], p.groups = at, append(p.groups, group{origin: from})
		p.checkCount(len(p.groups), maxIDs, "kinds of block")
	}
	p.groups[at].bytes += bytes
	p.groups[at].count += count
	p.heapBytes += bytes
	p.blockCount += count
}

func (p *parser) trace(name []byte) {
	trace := p.traces.intern(p, name)
	var frames []id
	p.array(func() {
		p.traceFrames++
		p.checkCount(p.traceFrames, maxTraceFrames, "frames in its traces")
		frames = append(frames, p.frames.intern(p, p.text()))
	})
	p.traces.define(trace, frames)
}

func (p *parser) frame(name []byte) {
	frame := p.frames.intern(p, name)
	p.frames.define(frame, p.keep(p.text()))
}

// keep returns a copy of text, and counts it towards the limit.
func (p *parser) keep(text []byte) string {
	p.textBytes += len(text)
	if p.textBytes > maxTextBytes {
		p.Abort(fmt.Errorf("the DMD file has more than the limit of %d GiB of names; %s", maxTextBytes>>30, shrinkAdvice))
	}
	return string(text)
}

const shrinkAdvice = "take it with --stacks=partial, or over a shorter time"

func (p *parser) checkCount(count, limit int, what string) {
	if count > limit {
		p.Abort(fmt.Errorf("the DMD file has more than the limit of %d million %s; %s", limit/1_000_000, what, shrinkAdvice))
	}
}

// intern returns the id of a name, and adds an entry for one that is new.
func (t *table[T]) intern(p *parser, name []byte) id {
	if known, ok := t.ids[string(name)]; ok {
		return known
	}
	if t.ids == nil {
		t.ids = map[string]id{}
	}
	added := entry[T]{name: p.keep(name)}
	t.entries = append(t.entries, added)
	t.ids[added.name] = id(len(t.entries))
	p.checkCount(len(t.entries), maxIDs, "traces or frames")
	return id(len(t.entries))
}

func (t *table[T]) define(n id, value T) { t.entries[n-1].value, t.entries[n-1].defined = value, true }

func (t *table[T]) lookUp(n id, section string) (T, error) {
	e := &t.entries[n-1]
	if !e.defined {
		return e.value, fmt.Errorf("the DMD file is damaged: its %q lacks %.40q; have Firefox write it again", section, e.name)
	}
	return e.value, nil
}
