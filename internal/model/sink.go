package model

import (
	"cmp"
	"maps"
	"slices"
)

// Sink receives a recording as it is made: Begin first, End last. A later
// version of a process replaces an earlier one.
type Sink interface {
	Begin(Info) error
	Proc(ProcessInfo)
	Event(Event)
	Poll(Poll)
	Spike(Spike)
	Dump(*Dump, Totals)
	// Flush makes what has been received safe from a crash.
	Flush() error
	End(*End) error
}

// CopyTo replays a whole recording into sink.
func (r *Recording) CopyTo(sink Sink) error {
	if err := sink.Begin(r.Info); err != nil {
		return err
	}
	// Procs are sent as their time comes, since a sink may repeat the living ones.
	procs := slices.SortedFunc(maps.Values(r.Procs), func(a, b *ProcessInfo) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.ID, b.ID))
	})
	for n, totals := range r.Dumps {
		for ; len(procs) > 0 && procs[0].Start <= totals.Time; procs = procs[1:] {
			sink.Proc(*procs[0])
		}
		dump, err := r.Load(n)
		if err != nil {
			return err
		}
		sink.Dump(dump, totals)
	}
	for _, proc := range procs {
		sink.Proc(*proc)
	}
	for _, event := range r.Events {
		sink.Event(event)
	}
	for _, poll := range r.Polls {
		sink.Poll(poll)
	}
	for _, spike := range r.Spikes {
		sink.Spike(spike)
	}
	if !r.Complete() {
		return sink.End(nil)
	}
	return sink.End(r.End)
}

// Memory is a Sink that keeps a short recording in memory.
type Memory struct {
	Recording Recording
	dumps     []*Dump
}

// Begin implements Sink.
func (m *Memory) Begin(info Info) error {
	m.Recording = Recording{Info: info, Procs: map[ProcessID]*ProcessInfo{}}
	m.Recording.Load = func(n int) (*Dump, error) { return m.dumps[n], nil }
	return nil
}

// Proc implements Sink.
func (m *Memory) Proc(proc ProcessInfo) { m.Recording.Procs[proc.ID] = &proc }

// Event implements Sink.
func (m *Memory) Event(event Event) { m.Recording.Events = append(m.Recording.Events, event) }

// Poll implements Sink.
func (m *Memory) Poll(poll Poll) { m.Recording.Polls = append(m.Recording.Polls, poll) }

// Spike implements Sink.
func (m *Memory) Spike(spike Spike) { m.Recording.Spikes = append(m.Recording.Spikes, spike) }

// Dump implements Sink.
func (m *Memory) Dump(dump *Dump, totals Totals) {
	at := len(m.dumps)
	for at > 0 && m.dumps[at-1].Time > dump.Time {
		at--
	}
	m.dumps, m.Recording.Dumps = slices.Insert(m.dumps, at, dump), slices.Insert(m.Recording.Dumps, at, totals)
}

// Flush implements Sink.
func (m *Memory) Flush() error { return nil }

// End implements Sink.
func (m *Memory) End(end *End) error {
	m.Recording.End = end
	slices.SortStableFunc(m.Recording.Spikes, func(a, b Spike) int { return cmp.Compare(a.Time, b.Time) })
	slices.SortStableFunc(m.Recording.Events, func(a, b Event) int { return cmp.Compare(a.Time, b.Time) })
	return nil
}
