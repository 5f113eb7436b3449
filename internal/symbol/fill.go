package symbol

import (
	"os"
	"slices"
	"sync"

	"github.com/memcensus/memcensus/internal/model"
)

// The replacements are forgotten once there are more than spareStacks, and memoryFactor for each sample of a dump.
const spareStacks, memoryFactor = 1 << 16, 4

// Fill gives symbols to the frames of a dump that lack a function or a line, from the files that their
// modules name, from the debug directories and from the servers. It never uses a file with another build id.
// If a download is under way it calls wait, and if one still is after that, it changes nothing.
//
// Only dump itself is changed: the slices, stacks and frames below it may be
// shared, and are replaced by copies. Dumps that share a stack share its replacement.
func (r *Resolver) Fill(dump *model.Dump, wait func()) {
	f := &r.filler
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.modules == nil {
		f.modules = map[model.Module]*moduleToFill{}
		f.frames = map[*model.Frame]*model.Frame{}
		f.stacks = map[*model.Stack]*model.Stack{}
	}
	f.survey(dump)
	for module, m := range f.modules {
		if m.binary == nil && m.lacksLines && r.mayImprove(module, m) {
			m.binary = r.Open(Location{Path: module.Path, BuildID: module.BuildID})
			m.binary.request()
		}
	}
	if r.servers != nil && r.servers.IsBusy() {
		wait()
		if r.servers.IsBusy() {
			return
		}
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

// mayImprove reports whether a module's files are worth opening. Unless the user has named directories, that takes
// a debug file which the recorder did not have. The answer is given once, so that a frame keeps its name.
func (r *Resolver) mayImprove(module model.Module, m *moduleToFill) bool {
	if m.isJudged {
		return false
	}
	m.isJudged = true
	if len(r.debugDirs.paths) > 0 {
		return true
	}
	if module.BuildID == "" || m.hasLines && !m.lacksInlined {
		return false
	}
	s := search{dirs: r.debugDirs, servers: r.servers}
	exists := func(at place) bool { _, err := os.Stat(at.path); return err == nil }
	return r.servers != nil && r.servers.IsSet() ||
		slices.ContainsFunc(append(s.byBuildID(module.BuildID), s.inCache(module.BuildID)...), exists)
}

// filler remembers the replacements that Fill has made.
type filler struct {
	mu      sync.Mutex
	modules map[model.Module]*moduleToFill
	frames  map[*model.Frame]*model.Frame
	stacks  map[*model.Stack]*model.Stack
}

// moduleToFill is what the frames of one module have shown.
type moduleToFill struct {
	// lacksInlined is true if an inlined call has no name, as when the file of dwz was missing.
	hasLines, lacksLines, lacksInlined bool
	isJudged                           bool
	binary                             *Binary // nil if the frames stay as they are
}

// survey notes the modules of the stacks that are new.
func (f *filler) survey(dump *model.Dump) {
	var profiles []model.Profile
	for i := range dump.Processes {
		profiles = append(profiles, dump.Processes[i].Profiles...)
	}
	for _, departure := range dump.Departed {
		profiles = append(profiles, departure.Profiles...)
	}
	samples, seen := 0, map[*model.Frame]bool{}
	for _, profile := range profiles {
		samples += len(profile.Samples)
		for i := range profile.Samples {
			stack := profile.Samples[i].Stack
			if stack == nil || f.stacks[stack] != nil {
				continue
			}
			for _, frame := range stack.Frames {
				if frame != nil && frame.Module != nil && !seen[frame] {
					seen[frame] = true
					f.note(frame)
				}
			}
		}
	}
	if len(f.stacks) > spareStacks+memoryFactor*samples {
		clear(f.stacks)
		clear(f.frames)
	}
}

func (f *filler) note(frame *model.Frame) {
	m := f.modules[*frame.Module]
	if m == nil {
		m = &moduleToFill{}
		f.modules[*frame.Module] = m
	}
	switch qualityOf(frame.Lines) {
	case withLines:
		m.hasLines = true
	case partlyNamed:
		m.lacksLines, m.lacksInlined = true, true
	default:
		m.lacksLines = true
	}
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
	m := f.modules[module]
	// A file with a build id is not the one that was recorded without.
	if m == nil || m.binary == nil || m.binary.Module().BuildID != module.BuildID {
		return nil
	}
	return m.binary.Frame(address).Lines
}

// quality orders what may be known of a frame.
type quality int

const (
	nameless quality = iota
	named
	partlyNamed // with lines, but without the name of an inlined call
	withLines
)

func qualityOf(lines []model.Line) quality {
	switch {
	case len(lines) == 0:
		return nameless
	case !slices.ContainsFunc(lines, func(line model.Line) bool { return line.File != "" && line.Number > 0 }):
		return named
	case slices.ContainsFunc(lines, func(line model.Line) bool { return line.Function == "" }):
		return partlyNamed
	}
	return withLines
}
