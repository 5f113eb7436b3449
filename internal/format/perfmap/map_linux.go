package perfmap

import (
	"cmp"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

const (
	// maxAncestors is how many forks back the maps are searched for inherited code.
	maxAncestors = 8
	searchPause  = 10 * time.Millisecond
)

// Map is the map of one process, whether or not it writes one. Exists and End are quick and need one lock between
// them. Name is slow, and safe for concurrent use.
type Map struct {
	// pid is the one that the process knows itself by.
	pid       int
	parent    *Map
	ancestors int

	exists   bool
	soughtAt time.Time
	place    atomic.Pointer[place] // nil until generated code has been seen
	end      atomic.Pointer[time.Time]

	// reading guards the index, which forked children use too.
	reading sync.Mutex
	table   table
	read    fs.FileInfo
	changes int

	naming sync.Mutex
	namer  *namer
}

// place is where a map is, and the time before which it would be an earlier process's.
type place struct {
	*folder
	after time.Time
}

// New returns the map of a process that knows itself by a pid. parent is nil unless it was forked, and has not
// called exec since. Nothing is looked for yet.
func New(pid int, parent *Map) *Map {
	if parent == nil || parent.ancestors == maxAncestors {
		return &Map{pid: pid}
	}
	return &Map{pid: pid, parent: parent, ancestors: parent.ancestors + 1}
}

// Exists reports whether the process, or one that it was forked from, has a map. Call it once generated code
// has been seen: Name does nothing before that.
func (m *Map) Exists(p Process) bool {
	if m.exists || time.Since(m.soughtAt) < searchPause {
		return m.exists
	}
	isFirst := m.soughtAt.IsZero()
	m.soughtAt = time.Now()
	if isFirst {
		found := findFolder(p)
		if found == nil {
			m.place.Store(&place{})
			return false
		}
		m.place.Store(&place{found, found.start})
		for older := m.parent; older != nil; older = older.parent {
			older.place.CompareAndSwap(nil, &place{found, p.Earliest})
		}
	}
	for each := m; each != nil && !m.exists; each = each.parent {
		if file, _ := each.open(); file != nil {
			m.exists = true
			file.Close()
		}
	}
	return m.exists
}

// End notes that the process is gone, so that a later one with its pid is not taken for it.
func (m *Map) End() { m.end.Store(new(time.Now())) }

func (m *Map) open() (*os.File, fs.FileInfo) {
	if at := m.place.Load(); at != nil && at.folder != nil {
		return at.open(m.pid, at.after)
	}
	return nil, nil
}

// refresh brings the index up to date. It returns the file, or nil, and a number that grows whenever that changes.
// A child may go on writing to the map that it has inherited, so only for isOwn does the process's end count.
func (m *Map) refresh(isOwn bool) (*os.File, int) {
	file, info := m.open()
	m.reading.Lock()
	defer m.reading.Unlock()
	if file == nil {
		return nil, m.changes
	}
	if end := m.end.Load(); isOwn && end != nil && info.ModTime().After(end.Add(clockSlack)) {
		file.Close()
		return nil, m.changes
	}
	isSame := m.read != nil && os.SameFile(info, m.read)
	if isSame && info.Size() == m.read.Size() && info.ModTime().Equal(m.read.ModTime()) {
		return file, m.changes
	}
	if !isSame || info.Size() <= m.read.Size() {
		m.table = table{}
	}
	m.table.update(file, info.Size())
	m.read = info
	m.changes++
	return file, m.changes
}

// Name replaces the pending frames in the profiles of the process, which it changes in place, and adds up the
// samples that then have one stack. A name that a stack has been given stays, though its code may be replaced.
// What has none is tried again once the map changes.
func (m *Map) Name(profiles []model.Profile) {
	if m == nil || m.place.Load() == nil {
		return
	}
	m.naming.Lock()
	defer m.naming.Unlock()
	if m.namer == nil {
		m.namer = newNamer()
	}
	files, changes := map[*Map]*os.File{}, 0
	for each := m; each != nil; each = each.parent {
		file, count := each.refresh(each == m)
		changes += count
		if file != nil {
			defer file.Close() //nolint:gocritic // there are few
			files[each] = file
		}
	}
	m.namer.name(profiles, changes, func(addresses []uint64) []string {
		names := make([]string, len(addresses))
		for each := m; each != nil && slices.Contains(names, ""); each = each.parent {
			if files[each] == nil {
				continue
			}
			each.reading.Lock()
			for i, name := range each.table.lookUp(files[each], addresses) {
				names[i] = cmp.Or(names[i], name)
			}
			each.reading.Unlock()
		}
		return names
	})
}
