package dmd

import (
	"cmp"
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
	*stream
	file
	positions map[origin]int

	heapBytes, blockCount  int64
	textBytes, traceFrames int
}

func parse(r io.Reader) (*file, error) {
	p := &parser{stream: newStream(r), positions: map[origin]int{}}
	sections := map[string]func() error{
		"version":    p.checkVersion,
		"invocation": func() error { return p.object(p.invocationField) },
		"blockList":  func() error { return p.array(p.block) },
		"traceTable": func() error { return p.object(p.trace) },
		"frameTable": func() error { return p.object(p.frame) },
	}
	err := p.object(func(name []byte) error {
		read, known := sections[string(name)]
		switch {
		case !known:
			return p.skip()
		case read == nil:
			return p.damaged("it is there twice")
		}
		sections[string(name)] = nil
		return read()
	})
	if err == nil {
		err = p.end()
	}
	if err != nil {
		return nil, err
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

func (p *parser) checkVersion() error {
	found, err := p.number()
	if err == nil && found != version {
		return fmt.Errorf("the DMD file has version %d, and memcensus reads version %d; use the dmd.py of the Firefox that wrote it", found, version)
	}
	return err
}

func (p *parser) invocationField(name []byte) error {
	if string(name) != "mode" {
		return p.skip()
	}
	mode, err := p.text()
	p.mode = string(mode)
	if err == nil && !slices.Contains([]string{darkMatter, live, cumulative, scan}, p.mode) {
		return fmt.Errorf("the DMD file has the mode %.40q; memcensus reads dark-matter, live, cumulative and scan", p.mode)
	}
	return err
}

func (p *parser) block() error {
	var from origin
	requested, slop, count := int64(-1), int64(0), int64(1)
	err := p.object(func(name []byte) (err error) {
		switch string(name) {
		case "req":
			requested, err = p.number()
		case "slop":
			slop, err = p.number()
		case "num":
			count, err = p.number()
		case "alloc":
			from.allocation, err = readID(p, &p.traces)
		case "reps":
			err = p.array(func() error { return p.report(&from) })
		default: // such as the address and contents of scan mode
			err = p.skip()
		}
		return err
	})
	switch {
	case err != nil:
		return err
	case requested < 0:
		return p.damaged(`the block lacks its size, "req"`)
	case count > (maxHeapBytes-max(p.heapBytes, p.blockCount))/max(1, requested+slop):
		return p.damaged("the blocks add up to over 64 PiB")
	}
	return p.add(from, (requested+slop)*count, count)
}

func (p *parser) report(from *origin) error {
	trace, err := readID(p, &p.traces)
	if int(from.reportCount) < len(from.reports) {
		from.reports[from.reportCount] = trace
		from.reportCount++
	}
	return err
}

func (p *parser) add(from origin, bytes, count int64) error {
	at, seen := p.positions[from]
	if !seen {
		if len(p.groups) == maxIDs {
			return overLimit(maxIDs, "kinds of block")
		}
		at = len(p.groups)
		p.positions[from], p.groups = at, append(p.groups, group{origin: from})
	}
	p.groups[at].bytes += bytes
	p.groups[at].count += count
	p.heapBytes += bytes
	p.blockCount += count
	return nil
}

func (p *parser) trace(name []byte) error {
	trace, err := intern(p, &p.traces, name)
	if err != nil {
		return err
	}
	var frames []id
	err = p.array(func() error {
		p.traceFrames++
		if p.traceFrames > maxTraceFrames {
			return overLimit(maxTraceFrames, "frames in its traces")
		}
		frame, err := readID(p, &p.frames)
		frames = append(frames, frame)
		return err
	})
	p.traces.define(trace, frames)
	return err
}

func (p *parser) frame(name []byte) error {
	frame, err := intern(p, &p.frames, name)
	if err != nil {
		return err
	}
	text, err := p.text()
	p.frames.define(frame, string(text))
	return cmp.Or(err, p.keep(text))
}

// keep accounts for text that stays in memory.
func (p *parser) keep(text []byte) error {
	p.textBytes += len(text)
	if p.textBytes > maxTextBytes {
		return fmt.Errorf("the DMD file has more than the limit of %d GiB of names; %s", maxTextBytes>>30, shrinkAdvice)
	}
	return nil
}

const shrinkAdvice = "take it with --stacks=partial, or over a shorter time"

func overLimit(limit int, what string) error {
	return fmt.Errorf("the DMD file has more than the limit of %d million %s; %s", limit/1_000_000, what, shrinkAdvice)
}

func readID[T any](p *parser, t *table[T]) (id, error) {
	name, err := p.text()
	if err != nil {
		return 0, err
	}
	return intern(p, t, name)
}

func intern[T any](p *parser, t *table[T], name []byte) (id, error) {
	if known, ok := t.ids[string(name)]; ok {
		return known, nil
	}
	if len(t.entries) == maxIDs {
		return 0, overLimit(maxIDs, "traces or frames")
	}
	if t.ids == nil {
		t.ids = map[string]id{}
	}
	added := entry[T]{name: string(name)}
	t.entries = append(t.entries, added)
	t.ids[added.name] = id(len(t.entries))
	return id(len(t.entries)), p.keep(name)
}

func (t *table[T]) define(n id, value T) { t.entries[n-1].value, t.entries[n-1].defined = value, true }

func (t *table[T]) lookUp(n id, section string) (T, error) {
	e := &t.entries[n-1]
	if !e.defined {
		return e.value, fmt.Errorf("the DMD file is damaged: its %q lacks %.40q; have Firefox write it again", section, e.name)
	}
	return e.value, nil
}
