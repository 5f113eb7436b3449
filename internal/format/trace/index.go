// Package trace holds what Chromium's two trace formats have in common.
//
// A trace scatters each dump over many records. A reader passes over the file once
// and notes in an Index where they are; a dump is decoded when it is loaded. So
// memory follows the largest dump, and not the file.
package trace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// Limits of one trace.
const (
	MaxRecordBytes = 256 << 20
	MaxParts       = 16 << 20
	MaxProcesses   = 1 << 16
	MaxEvents      = 250_000
	// MaxRows limits the nodes, the edges and the mappings of one process in one dump,
	// and MaxEntries those of a node.
	MaxRows    = 4 << 20
	MaxEntries = 1 << 10
)

// Index is the outline of a trace. P says where a record lies. Times are
// nanoseconds on the trace's own clock.
type Index[P any] struct {
	Info     model.Info
	Warnings []string

	file   io.ReaderAt
	buffer []byte
	// decodePart adds a record to its dump. mutex guards it, and so whatever it changes.
	decodePart func(part P, dump *Dump) error
	mutex      sync.Mutex

	// zero is the earliest time, and end the latest.
	zero, end int64
	hasTime   bool
	// epoch is what turns a time into one since 1970, if that is known.
	epoch model.Amount

	dumps      map[int64]*Group[P]
	profiles   map[profileKey]*Group[P]
	lastDump   *Group[P]
	parts      int
	identities map[int]*Identity
	events     []event
	open       map[spanKey][]int
	lostEvents int
}

// Group is the records of one dump, or of one heap profile.
type Group[P any] struct {
	Parts []P
	// Graphs counts the allocator graphs in Parts.
	Graphs int
	// Minor marks records that make no dump by themselves.
	Minor bool

	time         int64
	onlyProfiles bool
}

type profileKey struct {
	time int64
	heap
}

type heap struct {
	pid  int
	name string
}

// NewIndex returns an empty index of a file. decode adds a record to its dump, and is not called concurrently.
func NewIndex[P any](file io.ReaderAt, decode func(part P, dump *Dump) error) *Index[P] {
	return &Index[P]{
		file: file, decodePart: decode,
		dumps: map[int64]*Group[P]{}, profiles: map[profileKey]*Group[P]{},
		identities: map[int]*Identity{}, open: map[spanKey][]int{},
	}
}

// Fetch reads a record again, for decoding. The result is valid until the next call.
func (x *Index[P]) Fetch(offset, size int64) ([]byte, error) {
	x.buffer = slices.Grow(x.buffer[:0], int(size))[:size]
	if n, err := x.file.ReadAt(x.buffer, offset); n < len(x.buffer) {
		return nil, fmt.Errorf("the trace cannot be read again at byte %d: %w", offset, err)
	}
	return x.buffer, nil
}

// Check reports a limit that the trace has passed. Readers call it for each record.
func (x *Index[P]) Check() error {
	switch {
	case x.parts > MaxParts:
		return fmt.Errorf("the trace has over the limit of %d million memory records; record a shorter one", MaxParts>>20)
	case len(x.identities) > MaxProcesses:
		return fmt.Errorf("the trace has over the limit of %d processes; record a shorter one", MaxProcesses)
	}
	return nil
}

// See notes that the trace was running at a time.
func (x *Index[P]) See(at int64) {
	if !x.hasTime {
		x.zero, x.end, x.hasTime = at, at, true
	}
	x.zero, x.end = min(x.zero, at), max(x.end, at)
}

// SetWallClock relates the trace's clock to the calendar.
func (x *Index[P]) SetWallClock(at, unixNanos int64) {
	x.epoch = x.epoch.Or(model.Known(unixNanos - at))
}

// Dump returns the group of the dump at a time, for the caller to add a record to.
// A dump stays minor until a record of it is not.
func (x *Index[P]) Dump(at int64, minor bool) *Group[P] {
	group := x.dumps[at]
	if group == nil {
		group = &Group[P]{time: at, Minor: true}
		x.dumps[at] = group
	}
	if !minor {
		group.Minor, x.lastDump = false, group
	}
	x.parts++
	return group
}

// Profile returns the group of one process's heap profile at a time.
func (x *Index[P]) Profile(at int64, pid int, heapName string) *Group[P] {
	key := profileKey{at, heap{pid, heapName}}
	if x.profiles[key] == nil {
		x.profiles[key] = &Group[P]{time: at, onlyProfiles: true}
		x.parts++
	}
	return x.profiles[key]
}

// Cut notes that the file ends early, and drops the dump that was being written
// unless it seems whole. inside says that the broken record is known to be of it.
func (x *Index[P]) Cut(why string, inside bool) {
	last, expected := x.lastDump, len(x.identities)
	var before *Group[P]
	for _, group := range x.dumps {
		if last != nil && !group.Minor && group.time < last.time && (before == nil || group.time > before.time) {
			before, expected = group, group.Graphs
		}
	}
	if last != nil && (inside || last.Graphs < expected) {
		delete(x.dumps, last.time)
		x.Warnings = append(x.Warnings, why+"; its whole dumps are shown, and the last, unfinished one is left out")
		return
	}
	x.Warnings = append(x.Warnings, why+"; its whole dumps are shown")
}

// IsLastDump reports whether the dump most recently added to is the one at a time.
func (x *Index[P]) IsLastDump(at int64) bool { return x.lastDump != nil && x.lastDump.time == at }

// tickSpread is how far apart the processes may write the profiles of one round.
const tickSpread = int64(time.Second)

// groups returns the dumps in time order. A profile joins the memory dump of the same
// moment; the others make a dump for each round in which the processes wrote them.
func (x *Index[P]) groups() []*Group[P] {
	maps.DeleteFunc(x.dumps, func(_ int64, group *Group[P]) bool { return group.Minor })
	groups := slices.Collect(maps.Values(x.dumps))
	var round *Group[P]
	var members map[heap]bool
	for _, key := range slices.SortedFunc(maps.Keys(x.profiles), func(a, b profileKey) int {
		return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.pid, b.pid), cmp.Compare(a.name, b.name))
	}) {
		profile := x.profiles[key]
		switch dump := x.dumps[key.time]; {
		case len(profile.Parts) == 0:
		case dump != nil:
			dump.Parts = append(dump.Parts, profile.Parts...)
		case round == nil || members[key.heap] || key.time-round.time > tickSpread:
			round, members = profile, map[heap]bool{key.heap: true}
			groups = append(groups, round)
		default:
			round.Parts, members[key.heap] = append(round.Parts, profile.Parts...), true
		}
	}
	x.profiles = nil
	slices.SortFunc(groups, func(a, b *Group[P]) int { return cmp.Compare(a.time, b.time) })
	return groups
}

// ErrNoDumps is the error for a trace that was recorded without memory data.
var ErrNoDumps = errors.New("the trace has no memory dumps; record it with the category disabled-by-default-memory-infra " +
	"and ask for a dump, or use `memcensus run --browser`")
