package linux

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target"
)

// observerPrefix starts the name of the shared memory that our agents use.
const observerPrefix = "memcensus-"

// maxHandles bounds the attempts to size an object that many processes hold.
const maxHandles = 8

// objectTable follows the group's shared-memory objects from dump to dump.
type objectTable struct {
	fileSystems     map[uint64]string
	fileSystemsRead time.Time
	outsiders       map[int]bool
	inherited       map[objectKey]bool
	// ownSegments holds the ids of the System V segments that members made.
	ownSegments map[uint64]bool

	lastID  uint32
	current map[objectKey]*object
}

func newObjectTable() objectTable {
	return objectTable{outsiders: map[int]bool{}, inherited: map[objectKey]bool{}}
}

// object gathers the uses of one model.Object.
type object struct {
	model.Object
	key objectKey
	// Descriptors come first, since following them needs no root.
	descriptors, mappings []string
	handle                string // the one that worked

	mapped, shared, writable, unlinked   bool
	totalPSS, largestRSS, slack, longest int64
}

// collectObjects sets the dump's objects, and returns each entry's holdings and what polls need.
func (d *reader) collectObjects(dump *model.Dump, entries []entry) ([][]model.Holding, objectSizes) {
	t := &d.objects
	previous := t.current
	t.current = map[objectKey]*object{}
	var objects []*object
	objectFor := func(u *use) *object {
		o := t.current[u.key]
		if o == nil {
			o = &object{key: u.key, Object: model.Object{File: u.key.file, Kind: u.kind, Name: objectName(u.path), Path: u.path}}
			if old := previous[u.key]; old != nil {
				o.ID = old.ID
			} else {
				t.lastID++
				o.ID = t.lastID
			}
			t.current[u.key] = o
			objects = append(objects, o)
		}
		return o
	}

	holdings := make([][]model.Holding, len(entries))
	for i := range entries {
		holdings[i] = entries[i].hold(objectFor)
	}
	segments := d.files.readSegments()
	for _, segment := range d.detachedSegments(segments, entries) {
		objectFor(&use{
			key:  objectKey{file: model.FileID{Inode: segment.ID}, ipcNamespace: ipcNamespace("/proc/self")},
			kind: model.SysV,
			path: fmt.Sprintf("/SYSV%08x", segment.Key),
		})
	}

	helpers := d.helpersObjects(entries, holdings)
	for _, o := range objects {
		o.size(segments)
		o.Observer = helpers[o.ID] || d.isObserver(o)
		o.judge(t.inherited[o.key])
		if procfs.IsGVisor() {
			if margin := o.sizeInSandbox(d.inSandboxFiles); o.Counted {
				dump.Margin += margin
			}
		}
		dump.Objects = append(dump.Objects, o.Object)
	}
	return holdings, newObjectSizes(objects)
}

// hold enters the process's uses into their objects.
func (e *entry) hold(objectFor func(*use) *object) []model.Holding {
	if e.borrows != nil || e.reading == nil {
		return nil
	}
	var holdings []model.Holding
	held := map[uint32]bool{}
	// An old reading may name more than is mapped by now.
	stillMapped := e.mappedSharedNow()
	newlyMapped := max(0, stillMapped-e.mappedShared)
	for i := range e.reading.mapped {
		u := &e.reading.mapped[i]
		o := objectFor(u)
		o.addMapping(u)
		holding := model.Holding{Object: o.ID, PSS: u.PSS, RSS: u.RSS}
		if e.carried {
			holding.PSS, holding.RSS = min(u.PSS, stillMapped), min(u.RSS, stillMapped)
			stillMapped -= holding.PSS
			if u.mappingCount > 1 {
				// What looks new may be the same pages, through another mapping.
				again := max(0, min(newlyMapped, u.length-holding.RSS))
				holding.RSS, newlyMapped = holding.RSS+again, newlyMapped-again
			}
		}
		holdings, held[o.ID] = append(holdings, holding), true
	}
	for i := range e.descriptors.open {
		u := &e.descriptors.open[i]
		o := objectFor(u)
		if len(o.descriptors) < maxHandles {
			o.descriptors = append(o.descriptors, u.handles...)
		}
		if !held[o.ID] {
			holdings = append(holdings, model.Holding{Object: o.ID})
		}
	}
	return holdings
}

func (o *object) addMapping(u *use) {
	if u.kind == model.Hugetlb {
		o.Kind = model.Hugetlb
	}
	if len(o.mappings) < maxHandles {
		o.mappings = append(o.mappings, u.handles...)
	}
	o.mapped, o.shared, o.writable = true, o.shared || u.shared, o.writable || u.writable
	o.totalPSS, o.longest = o.totalPSS+u.PSS, max(o.longest, u.length/u.mappingCount)
	// A process may map the same pages several times.
	o.largestRSS = max(o.largestRSS, u.RSS/u.mappingCount)
	o.slack += u.mappingCount << 10 // each mapping's PSS is rounded down
}

// size finds how much memory the object occupies, mapped or not.
func (o *object) size(segments []procfs.Segment) {
	// The text alone cannot tell a deleted file from one named "x (deleted)".
	o.unlinked = strings.HasSuffix(o.Path, target.DeletedSuffix) || o.Kind == model.AnonymousShared
	for _, handle := range slices.Concat(o.descriptors, o.mappings) {
		if status, ok := o.stat(handle); ok {
			o.Size, o.handle = model.Known(status.occupied), handle
			// The kernel's own mounts do not count links.
			o.unlinked = status.unlinked || o.unlinked && o.Kind != model.TmpfsFile
			return
		}
	}
	switch {
	case o.Kind == model.Hugetlb && !o.shared:
		o.Size = model.Known(0) // private huge pages are all mapped
	case o.key.ipcNamespace != 0 && o.key.ipcNamespace == ipcNamespace("/proc/self"):
		o.Size = o.among(segments).Size
	case o.isSemaphore():
		o.Size = model.Known(pageSize)
	case o.hasVanished():
		o.Size = model.Known(o.totalPSS)
	}
}

// isSemaphore knows the files of sem_open, which Python's multiprocessing unlinks at once.
func (o *object) isSemaphore() bool {
	return strings.HasPrefix(o.Path, "/dev/shm/sem.") && o.longest == pageSize
}

// hasMapFiles is false under gVisor.
var hasMapFiles = sync.OnceValue(func() bool {
	_, err := statFile("/proc/self/map_files")
	return err == nil
})

// hasVanished reports whether it was unmapped after it was read, as opposed to being closed to us.
func (o *object) hasVanished() bool {
	return o.mapped && hasMapFiles() && !slices.ContainsFunc(o.mappings, func(handle string) bool {
		_, err := statFile(handle)
		return !errors.Is(err, os.ErrNotExist)
	})
}

func (o *object) stat(handle string) (fileStatus, bool) {
	status, err := statFile(handle)
	return status, err == nil && status.regular && status.id == o.File
}

// judge decides whether the object belongs to the footprint.
func (o *object) judge(inherited bool) {
	if !o.Size.IsKnown() && !o.mapped {
		return // its descriptor was closed after the last scan
	}
	o.Counted = !o.Observer && (o.writable || o.unlinked && !inherited || o.mapped && o.Kind == model.Hugetlb)
	// If the members alone mapped the pages, their shares would cover any one's RSS.
	const roundingPart = 100
	slack := o.slack + o.largestRSS/roundingPart
	o.UsedOutside = inherited || o.Kind != model.Hugetlb && o.totalPSS+slack < o.largestRSS
}

func (o *object) among(segments []procfs.Segment) procfs.Segment {
	if i := slices.IndexFunc(segments, func(s procfs.Segment) bool { return s.ID == o.File.Inode }); i >= 0 {
		return segments[i]
	}
	return procfs.Segment{}
}

// isObserver is true for memory of our agents. A target can imitate the name, but
// not that we map it too.
func (d *reader) isObserver(o *object) bool {
	if !strings.HasPrefix(o.Name, observerPrefix) {
		return false
	}
	ours, _ := d.files.readFileMaps("/proc/self/maps", nil)
	return slices.ContainsFunc(ours, func(m model.Mapping) bool { return m.File == o.File })
}

func (f *files) readSegments() []procfs.Segment {
	text, _ := f.read("/proc/sysvipc/shm")
	return procfs.ParseSegments(text)
}

// detachedSegments returns the segments that a member made and nobody maps.
// They stay listed after their maker has gone.
func (d *reader) detachedSegments(segments []procfs.Segment, entries []entry) []procfs.Segment {
	var ours []procfs.Segment
	ids, isMember := map[uint64]bool{}, map[int]bool{}
	for i := 0; i < len(entries) && len(segments) > 0; i++ {
		isMember[entries[i].proc.PID] = true
	}
	for _, segment := range segments {
		if !isMember[segment.CreatorPID] && !d.objects.ownSegments[segment.ID] {
			continue
		}
		ids[segment.ID] = true
		if segment.Attached == 0 {
			ours = append(ours, segment)
		}
	}
	d.objects.ownSegments = ids
	return ours
}
