package symbol

import (
	"slices"
	"sync"

	"github.com/memcensus/memcensus/internal/model"
)

// Fill gives symbols to the frames of a dump that lack a function or a line,
// from the files that their modules name and from the debug directories. It
// never uses a file with another build id.
//
// Only dump itself is changed: the slices, stacks and frames below it may be
// shared, and are replaced by copies. A stack always gets the same replacement.
func (r *Resolver) Fill(dump *model.Dump) {
	f := &r.filler
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.resolver == nil {
		f.resolver = r
		f.binaries = map[model.Module]*Binary{}
		f.frames = map[*model.Frame]*model.Frame{}
		f.stacks = map[*model.Stack]*model.Stack{}
	}
	dump.Processes, _ = replaceEach(dump.Processes,
		func(process model.ProcessSample) (_ model.ProcessSample, changed bool) {
			process.Profiles, changed = replaceEach(process.Profiles, f.profile)
			return process, changed
		})
	dump.Departed, _ = replaceEach(dump.Departed, func(departure model.Departure) (_ model.Departure, changed bool) {
		departure.Profiles, changed = replaceEach(departure.Profiles, f.profile)
		return departure, changed
	})
}

// filler remembers the replacements that Fill has made.
type filler struct {
	mu       sync.Mutex
	resolver *Resolver
	binaries map[model.Module]*Binary
	frames   map[*model.Frame]*model.Frame
	stacks   map[*model.Stack]*model.Stack
}

// replaceEach returns items if replace changes none of them, and otherwise a copy.
func replaceEach[T any](items []T, replace func(T) (T, bool)) (result []T, changed bool) {
	result = items
	for i, item := range items {
		if replacement, differs := replace(item); differs {
			if !changed {
				result, changed = slices.Clone(items), true
			}
			result[i] = replacement
		}
	}
	return result, changed
}

func (f *filler) profile(profile model.Profile) (_ model.Profile, changed bool) {
	profile.Samples, changed = replaceEach(profile.Samples, func(sample model.Sample) (model.Sample, bool) {
		old := sample.Stack
		sample.Stack = f.stack(old)
		return sample, sample.Stack != old
	})
	return profile, changed
}

func (f *filler) stack(old *model.Stack) *model.Stack {
	if old == nil {
		return nil
	}
	if f.stacks[old] == nil {
		f.stacks[old] = old
		if frames, changed := replaceEach(old.Frames, f.frame); changed {
			f.stacks[old] = &model.Stack{Frames: frames, Cut: old.Cut}
		}
	}
	return f.stacks[old]
}

func (f *filler) frame(old *model.Frame) (*model.Frame, bool) {
	if old == nil || old.Module == nil || qualityOf(old.Lines) == withLines {
		return old, false
	}
	if f.frames[old] == nil {
		f.frames[old] = old
		if lines := f.lines(*old.Module, old.Address); qualityOf(lines) > qualityOf(old.Lines) {
			f.frames[old] = &model.Frame{Kind: old.Kind, Module: old.Module, Address: old.Address, Lines: lines}
		}
	}
	return f.frames[old], f.frames[old] != old
}

func (f *filler) lines(module model.Module, address uint64) []model.Line {
	binary := f.binaries[module]
	if binary == nil {
		binary = f.resolver.Open(Location{Path: module.Path, BuildID: module.BuildID})
		f.binaries[module] = binary
	}
	// A file with a build id is not the one that was recorded without.
	if binary.Module().BuildID != module.BuildID {
		return nil
	}
	return binary.Frame(address).Lines
}

// quality orders what may be known of a frame.
type quality int

const (
	nameless quality = iota
	named
	withLines
)

func qualityOf(lines []model.Line) quality {
	switch {
	case len(lines) == 0:
		return nameless
	case slices.ContainsFunc(lines, func(line model.Line) bool { return line.File != "" && line.Number > 0 }):
		return withLines
	}
	return named
}
