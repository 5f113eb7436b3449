package anonymize

import (
	"maps"
	"path"
	"strings"
	"weak"

	"github.com/memcensus/memcensus/internal/model"
)

func (f *Filter) profile(p model.Profile) model.Profile {
	if !f.scrub.isOwnWord(p.Heap) {
		p.Heap = f.scrub.label(p.Heap)
	}
	p.Samples = each(p.Samples, func(sample model.Sample) model.Sample {
		sample.Stack = f.stack(sample.Stack)
		sample.Thread = f.scrub.title(sample.Thread, f.titles.ShortThread(sample.Thread))
		sample.Class, sample.Loader = f.scrub.symbol(sample.Class), f.scrub.symbol(sample.Loader)
		// These are node paths, without the marks that say which parts are private.
		sample.Reporters = f.scrub.value(sample.Reporters, true)
		return sample
	})
	return p
}

func (f *Filter) stack(original *model.Stack) *model.Stack {
	return f.stacks.of(original, func(stack *model.Stack) { stack.Frames = each(stack.Frames, f.frame) })
}

func (f *Filter) frame(original *model.Frame) *model.Frame {
	return f.frames.of(original, func(frame *model.Frame) {
		frame.Module = f.module(frame.Module)
		frame.Lines = each(frame.Lines, f.scrub.line)
	})
}

// line filters a function and its file. A function without a name is called after the end of its file's name,
// which in a URL may be a host or a query.
func (s *scrubber) line(line model.Line) model.Line {
	place := func(file string) string { return "(anonymous at " + path.Base(file) + ":" }
	file := s.codeFile(line.File)
	if number, found := strings.CutPrefix(line.Function, place(line.File)); found {
		line.Function = place(file) + number
	}
	line.Function, line.File = s.symbol(line.Function), file
	return line
}

func (f *Filter) module(original *model.Module) *model.Module {
	return f.modules.of(original, func(module *model.Module) {
		module.Path = f.scrub.kernelPath(module.Path, true)
		module.Distribution = f.scrub.symbol(module.Distribution)
		module.DebugPackage = f.scrub.symbol(module.DebugPackage)
	})
}

// copies remembers the filtered copy of a value for as long as the value
// lives, and no longer: a recorder may run for months.
type copies[T any] struct {
	known   map[weak.Pointer[T]]*T
	sweepAt int // the number of entries at which to drop the dead ones
}

// of returns the copy of original. The first time, filter edits it.
func (c *copies[T]) of(original *T, filter func(*T)) *T {
	if original == nil {
		return nil
	}
	key := weak.Make(original)
	if known := c.known[key]; known != nil {
		return known
	}
	if c.known == nil {
		c.known = map[weak.Pointer[T]]*T{}
	}
	if len(c.known) >= c.sweepAt {
		maps.DeleteFunc(c.known, func(key weak.Pointer[T], _ *T) bool { return key.Value() == nil })
		c.sweepAt = 2 * len(c.known)
	}
	clone := *original
	filter(&clone)
	c.known[key] = &clone
	return &clone
}
