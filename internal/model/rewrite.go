package model

import (
	"maps"
	"slices"
)

// Rewriter changes the text of a recording, and none of its numbers. It never modifies
// its arguments. It is given the Info first, and a process before the dumps that hold it.
type Rewriter interface {
	Info(Info) Info
	Proc(ProcessInfo) ProcessInfo
	Event(Event) Event
	Dump(*Dump) *Dump
}

// Rewrite returns a Sink that passes everything through a Rewriter.
func Rewrite(sink Sink, with Rewriter) Sink { return rewritingSink{sink, with} }

type rewritingSink struct {
	Sink
	with Rewriter
}

func (s rewritingSink) Begin(info Info) error          { return s.Sink.Begin(s.with.Info(info)) }
func (s rewritingSink) Proc(proc ProcessInfo)          { s.Sink.Proc(s.with.Proc(proc)) }
func (s rewritingSink) Event(event Event)              { s.Sink.Event(s.with.Event(event)) }
func (s rewritingSink) Dump(dump *Dump, totals Totals) { s.Sink.Dump(s.with.Dump(dump), totals) }

// Rewritten returns the recording as seen through a Rewriter. Dumps are rewritten as they are loaded.
func (r *Recording) Rewritten(with Rewriter) *Recording {
	out := *r
	out.Info, out.Procs, out.Events = with.Info(r.Info), maps.Clone(r.Procs), slices.Clone(r.Events)
	for id, proc := range r.Procs {
		out.Procs[id] = new(with.Proc(*proc))
	}
	for i, event := range r.Events {
		out.Events[i] = with.Event(event)
	}
	out.Load = func(n int) (*Dump, error) {
		dump, err := r.Load(n)
		if err != nil {
			return nil, err
		}
		return with.Dump(dump), nil
	}
	out.NewScanner = func() Scanner { return r.Scanner().rewritten(with) }
	return &out
}

// Edited returns values after edit has seen a copy of each, and has said whether it changed it.
// While nothing changes, the result is values itself, so that dumps go on sharing it.
func Edited[T any](values []T, edit func(*T) (changed bool)) []T {
	out, isCopy := values, false
	var value T
	for i := range values {
		value = values[i]
		if !edit(&value) {
			continue
		}
		if !isCopy {
			out, isCopy = slices.Clone(values), true
		}
		out[i] = value
	}
	return out
}

// TextEdit returns what becomes of a text about a process.
type TextEdit func(proc ProcessID, text string) string

// WithTexts returns a copy of the dump with other texts where a command line may be repeated: in
// messages, which are problems and the reasons for missing counters, and in the names of threads.
func (d *Dump) WithTexts(message, thread TextEdit) *Dump {
	var proc ProcessID
	set := func(text *string, edit TextEdit) bool {
		old := *text
		if old != "" {
			*text = edit(proc, old)
		}
		return *text != old
	}
	problem := func(p *Problem) bool { return set(&p.Text, message) }
	profile := func(p *Profile) bool {
		p.Samples = Edited(p.Samples, func(s *Sample) bool { return set(&s.Thread, thread) })
		return true
	}
	out := *d
	out.Processes = Edited(d.Processes, func(p *ProcessSample) bool {
		proc = p.Proc
		set(&p.Missing, message)
		p.Problems, p.Profiles = Edited(p.Problems, problem), Edited(p.Profiles, profile)
		return true
	})
	out.Departed = Edited(d.Departed, func(p *Departure) bool {
		proc = p.Proc
		p.Problems, p.Profiles = Edited(p.Problems, problem), Edited(p.Profiles, profile)
		return true
	})
	return &out
}
