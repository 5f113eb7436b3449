package tracker

import (
	"strconv"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

// tally holds cumulative counters. Counts are in units of oneBlock.
type tally struct {
	allocatedBytes, allocatedCount int64
	freedBytes, freedCount         int64
}

// siteKind says which of a process's profiles a row is in.
type siteKind uint8

const (
	ofMalloc siteKind = iota
	ofMappings
	ofObjects
)

// siteKey tells apart the rows of a process's profiles.
type siteKey struct {
	stack  *agent.Stack
	thread string
	kind   siteKind
}

func (k *siteKey) isMapped() bool { return k.kind == ofMappings }

// site is one row of a profile: the counters of one stack on one thread.
type site struct {
	rewindable[tally]
	index uint32
	siteKey
	*presence // nil unless isMapped
}

// presence is what the regions of a site take up in the process that has the site.
type presence struct {
	// spanned is their size, with those that are closed or of files.
	spanned int64
	// resident is from the last measurement, and mostResident from the highest.
	resident     model.Amount
	mostResident int64
}

func (s *site) free(era uint64, bytes, count int64) {
	tally := s.edit(era)
	tally.freedBytes += bytes
	tally.freedCount += count
}

type siteTable struct {
	all     []*site // in order of appearance
	byKey   map[siteKey]*site
	threads threadLabels
}

func newSiteTable(mainThread string) siteTable {
	return siteTable{
		byKey:   map[siteKey]*site{},
		threads: threadLabels{main: mainThread, byID: map[uint32]string{}, used: map[string]bool{}},
	}
}

// has reports whether a site, which may be nil, is one of this table's.
func (t *siteTable) has(s *site) bool {
	return s != nil && int(s.index) < len(t.all) && t.all[s.index] == s
}

// recentSite remembers where the events with one key went.
type recentSite struct {
	key  uint64
	site *site
}

// siteOf returns the row for an event, or nil if there is no room for another.
func (h *Heap) siteOf(event *wire.Event, kind siteKind) *site {
	table := &h.sites
	key := (event.Stack + uint64(event.Thread) + table.threads.renames<<32) * 0x9e3779b97f4a7c15
	recent := &h.tracker.recent[key>>40%uint64(len(h.tracker.recent))]
	// The target chooses the key, so it may name another process's site.
	if s := recent.site; recent.key == key && table.has(s) && s.kind == kind {
		return s
	}
	row := siteKey{h.code.stack(h.tracker.stacks, event.Stack), table.threads.label(event.Thread), kind}
	s := table.byKey[row]
	if s == nil {
		if h.tracker.sites >= maxSites {
			return nil
		}
		h.tracker.sites++
		s = &site{index: uint32(len(table.all)), siteKey: row}
		if s.isMapped() {
			s.presence = &presence{}
		}
		table.all, table.byKey[row] = append(table.all, s), s
	}
	*recent = recentSite{key, s}
	return s
}

const (
	// A server that starts a thread for each request must not get rows for each.
	maxThreadLabels = 256
	// Unnamed threads leave room for the names that come later.
	maxUnnamedLabels = maxThreadLabels / 4
	maxNamedThreads  = 1 << 16
	otherThreads     = "other threads"
)

// threadLabels gives each thread its name, or else its tid.
type threadLabels struct {
	main    string
	byID    map[uint32]string
	used    map[string]bool
	renames uint64
}

func (t *threadLabels) rename(thread uint32, name string) {
	t.renames++
	if thread == wire.MainThread {
		t.main = name
		return
	}
	if len(t.byID) >= maxNamedThreads {
		clear(t.byID)
	}
	t.byID[thread] = name
}

func (t *threadLabels) label(thread uint32) string {
	if thread == wire.MainThread {
		return t.main
	}
	label, isNamed := t.byID[thread]
	room := maxThreadLabels
	if !isNamed {
		label, room = "thread "+strconv.Itoa(int(thread)), maxUnnamedLabels
	}
	if !t.used[label] && len(t.used) >= room {
		return otherThreads
	}
	t.used[label] = true
	return label
}
