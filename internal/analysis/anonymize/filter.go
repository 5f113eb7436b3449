// Package anonymize takes out of a recording what could identify a person, a
// machine or their data, and changes no size. docs/privacy.md says what goes
// and what stays.
//
// Filtering is idempotent, and the same text gets the same replacement in every
// file, so filtered files can be compared.
package anonymize

import (
	"strings"
	"sync"

	"github.com/memcensus/memcensus/internal/analysis/program"
	"github.com/memcensus/memcensus/internal/model"
)

// Options says what a Filter removes.
type Options struct {
	// Anonymize replaces user names, host names, directories, URLs, arguments
	// and whatever is marked private.
	Anonymize bool
	// StripPaths leaves files only their base names.
	StripPaths bool
	// UserNames are hidden wherever they occur as a word, if Anonymize is set.
	UserNames []string
	// Key, if not empty, keeps those who lack it from testing a guess at what a
	// replacement stands for.
	Key string
}

// Filter rewrites the parts of one recording. It never modifies its arguments,
// and is safe for concurrent use.
type Filter struct {
	mu      sync.Mutex
	scrub   scrubber
	titles  program.Titles
	stacks  copies[model.Stack]
	frames  copies[model.Frame]
	modules copies[model.Module]
}

// New returns a filter. With neither Anonymize nor StripPaths it changes nothing.
func New(options Options) *Filter {
	return &Filter{scrub: newScrubber(options)}
}

// Info filters the description of the recording. Call it first: from then on
// the name of the host is hidden wherever it occurs as a word.
func (f *Filter) Info(info model.Info) model.Info {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := &f.scrub
	shortHost, _, _ := strings.Cut(info.Host, ".")
	s.addWords(info.Host, shortHost)

	info.Host = s.hide(info.Host)
	info.Kernel = s.words(info.Kernel)
	info.Command = s.command(info.Command)
	info.Target = s.target(info.Target)
	info.Labels = each(info.Labels, s.hide)
	info.Anonymized = info.Anonymized || s.anonymize
	return info
}

// Proc filters the identity of a process.
func (f *Filter) Proc(proc model.ProcessInfo) model.ProcessInfo {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.scrub.anonymize {
		f.titles.Note(&proc)
		if program.ShortType(&proc) != proc.Type {
			proc.Type = f.scrub.hide(proc.Type)
		}
	}
	proc.Name = f.scrub.title(proc.Name, program.ShortName(&proc))
	proc.Type = f.scrub.text(proc.Type)
	proc.Labels = each(proc.Labels, f.scrub.hide)
	proc.Args = f.scrub.command(proc.Args)
	return proc
}

var eventKinds = setOf(model.EventStart, model.EventExec, model.EventExit, model.EventOOMKill, model.EventCrash,
	model.EventMark, model.EventSpan, model.EventGC, model.EventTrack, model.EventHeapDump, model.EventDied, model.EventGap)

// Event filters an event.
func (f *Filter) Event(event model.Event) model.Event {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !eventKinds[event.Kind] {
		event.Kind = f.scrub.label(event.Kind)
	}
	event.Name, event.Reason = f.scrub.value(event.Name, event.Private), f.scrub.value(event.Reason, event.Private)
	return event
}

// Dump returns a filtered copy of a dump. A stack, frame or module that occurs
// in several dumps has the same copy in all of them.
func (f *Filter) Dump(dump *model.Dump) *model.Dump {
	if dump == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	s, out := &f.scrub, *dump
	if !s.anonymize && !s.stripPaths {
		return &out
	}
	s.noteSourceHeaps(dump.Heaps)
	names := newNodeNames(s, dump.Processes)
	out.Heaps = each(dump.Heaps, names.dumpHeap)
	out.Processes = each(dump.Processes, func(p model.ProcessSample) model.ProcessSample {
		p.Missing = s.message(p.Missing)
		p.Maps = s.mappings(p.Maps)
		p.Nodes = each(p.Nodes, names.node)
		p.Owners = each(p.Owners, s.owner)
		p.Heaps = each(p.Heaps, names.heap)
		p.Profiles = each(p.Profiles, f.profile)
		p.Problems = each(p.Problems, s.problem)
		p.Devices = each(p.Devices, func(d model.DeviceMemory) model.DeviceMemory {
			d.Device, d.Region = s.text(d.Device), s.text(d.Region)
			return d
		})
		p.SizeClasses = each(p.SizeClasses, func(c model.SizeClass) model.SizeClass {
			c.Allocator = s.text(c.Allocator)
			return c
		})
		return p
	})
	if s.anonymize {
		renewIDs(dump.Processes, out.Processes)
	}
	out.WebPage = s.webPage(dump.WebPage)
	out.Objects = each(dump.Objects, s.object)
	out.Departed = each(dump.Departed, func(d model.Departure) model.Departure {
		d.Profiles = each(d.Profiles, f.profile)
		d.Problems = each(d.Problems, s.problem)
		return d
	})
	if dump.Cgroup != nil {
		cgroup := *dump.Cgroup
		cgroup.Path = s.directory(cgroup.Path)
		out.Cgroup = &cgroup
	}
	return &out
}

// each returns a new slice of the filtered values; nil for nil.
func each[T any](values []T, filter func(T) T) []T {
	if values == nil {
		return nil
	}
	out := make([]T, len(values))
	for i := range values {
		out[i] = filter(values[i])
	}
	return out
}

func setOf(members ...string) map[string]bool {
	set := map[string]bool{}
	for _, member := range members {
		set[member] = true
	}
	return set
}
