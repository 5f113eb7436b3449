package linux

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/format/mapped"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
)

// reader does the slow work of dumps. Polls use none of it.
type reader struct {
	start       time.Time
	files       files
	objects     objectTable
	buildIDs    map[model.FileID]string
	cgroup      cgroupReader
	scratch     []model.Mapping
	lastMaps    []model.Mapping
	helperTests []func(model.ProcessInfo) bool
	// inSandboxFiles is what all tmpfs files held at the last deep dump under gVisor.
	inSandboxFiles int64
}

func (d *reader) now() time.Duration { return time.Since(d.start) }

// reading is what a walk of one process's page tables gave.
type reading struct {
	detail model.Detail
	time   time.Duration
	// The state of the process at that time.
	activity uint64
	stat     procfs.Stat
	status   procfs.Status

	counters model.Counters
	maps     []model.Mapping
	mapped   []use
	failure  string // why there are no counters
	// padding is the anonymous memory that gVisor may have counted before it was touched.
	padding int64
}

// maxReadingAge bounds how long an idle process's reading is reused. Programs
// outside the group shift its proportional sizes unseen.
const maxReadingAge = time.Minute

// hasChanged reports whether m's memory is no longer what its reading says.
func (m *member) hasChanged() bool {
	r := m.reading
	above, _ := m.counters.statusErrors(m.stat.ThreadCount)
	return r == nil || above > 0 && r.activity != m.activity ||
		r.status != m.status || r.stat.FaultCount != m.stat.FaultCount || r.stat.VirtualSize != m.stat.VirtualSize
}

// sharesPages reports whether another process's faults can shift m's share.
func (m *member) sharesPages() bool { return m.borneByOthers > 0 || m.mappedSharedNow() > 0 }

// isOutdated reports whether m's reading is too old or too shallow for detail.
func (m *member) isOutdated(detail model.Detail, now time.Duration) bool {
	r := m.reading
	return r.detail < detail || now-r.time > maxReadingAge || detail == model.Detailed && r.activity != m.activity
}

// readDeeply replaces m's reading.
func (d *reader) readDeeply(m *member, detail model.Detail) {
	r := &reading{detail: detail, activity: m.activity, stat: m.stat, status: m.status}
	if err := d.readPageTables(m, r); err != nil {
		r.counters, r.maps, r.mapped = model.Counters{}, nil, nil
		r.failure = describeReadError(err)
		if m.reading == nil && !m.proc.Inherited.IsKnown() {
			m.borneByOthers = 0 // nothing is known of what it shares
		}
	} else {
		m.borneByOthers = r.borneAfter(m.borneByOthers)
	}
	m.cut = 0
	m.reading, r.time = r, cmp.Or(r.time, d.now())
	m.anonymousThen, m.mappedShared, m.faultCount = m.anonymous(), m.mappedSharedNow(), m.stat.FaultCount
	m.exactThen = r.counters.Anonymous.Plus(model.Known(m.status.Swap.OrZero())).Or(model.Known(m.anonymous())).OrZero()
	m.mapsTwice = slices.ContainsFunc(r.mapped, func(u use) bool { return u.mappingCount > 1 })
}

// borneByOthers returns the part of the anonymous memory that is in other processes'
// shares. It goes by the rollup, so that growth between two reads cancels. But the
// rollup's Swap includes shared memory, which SwapPss and VmSwap both leave out.
func (r *reading) borneByOthers() int64 {
	c := &r.counters
	swapped := min(c.Swap.OrZero(), r.status.Swap.OrZero())
	return max(0, c.Anonymous.OrZero()-c.PSSAnon.OrZero()) + max(0, swapped-c.SwapPSS.OrZero())
}

// borneAfter allows for an munmap under way. It takes the mapping out of the rollup at
// once, and its pages out of the counters one by one, so what was shared stays discounted.
func (r *reading) borneAfter(before int64) int64 {
	unmapping := max(0, r.status.RSSAnon.OrZero()-r.counters.Anonymous.OrZero())
	borne := r.borneByOthers()
	return max(borne, min(before, borne+unmapping))
}

func describeReadError(err error) string {
	switch {
	case !isDenied(err):
		return fmt.Sprintf("its memory map could not be read (%v), so its size is an estimate", err)
	case unix.Geteuid() == 0:
		return "permission denied, so its size is an estimate; " + procfs.Remedy(procfs.SysPtrace, "")
	}
	return "permission denied (another user's, or not dumpable), so its size is an estimate; run as root"
}

func (d *reader) readPageTables(m *member, r *reading) error {
	if r.detail < model.Detailed && m.status.Hugetlb.OrZero() == 0 {
		if done, err := d.readWithoutSmaps(m, r); done || err != nil {
			return err
		}
	}
	maps, err := d.readSmaps(m)
	if err != nil {
		return err
	}
	// The total comes last, so that what a process gains meanwhile is a surplus.
	if err := d.readRollup(m, r); err != nil {
		return err
	}
	r.mapped = d.objects.findMapped(&d.files, m, maps)
	procfs.CompleteFromMappings(&r.counters, maps)
	r.dropSharedGrowth(maps)
	for i := range maps {
		r.padding += padding(&maps[i])
	}
	if r.detail == model.Detailed {
		pointers := d.readStackPointers(m)
		mapped.Assign(maps, pointers)
		markInnerGuardedStacks(m, maps, pointers)
		d.addBuildIDs(m, maps)
		// Idle workers of one server often have the very same mappings, and one copy serves them all.
		if !slices.Equal(maps, d.lastMaps) {
			d.lastMaps = slices.Clone(maps)
		}
		r.maps = d.lastMaps
	}
	return nil
}

// dropSharedGrowth takes out of the rollup the shared pages that were mapped after
// smaps was read. Their objects' sizes cover them, and here they would pass for
// memory of an unknown object. That really exists only where the mappings show more
// file pages than the rollup does.
func (r *reading) dropSharedGrowth(maps []model.Mapping) {
	var notAnonymous, inObjects int64
	for i := range maps {
		notAnonymous += maps[i].PSS - maps[i].AnonymousPSS()
	}
	for i := range r.mapped {
		if r.mapped[i].kind != model.Hugetlb {
			inObjects += r.mapped[i].PSS
		}
	}
	disguised := max(0, notAnonymous-inObjects-r.counters.PSSFile.OrZero())
	r.counters.PSSShmem = model.Known(min(r.counters.PSSShmem.OrZero(), inObjects+disguised))
}

// readRollup leaves the counters unknown before Linux 4.14, and under gVisor.
func (d *reader) readRollup(m *member, r *reading) error {
	text, err := d.files.read(m.dir + "/smaps_rollup")
	r.counters, r.time = procfs.ParseRollup(text), d.now()
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}

// readWithoutSmaps is enough where the rollup already says how much of each
// object the process maps: if there is only one, or none is resident.
func (d *reader) readWithoutSmaps(m *member, r *reading) (done bool, err error) {
	maps, err := d.files.readFileMaps(m.dir+"/maps", d.scratch[:0])
	if err != nil {
		return false, err
	}
	d.scratch, r.mapped = maps, d.objects.findMapped(&d.files, m, maps)
	if len(r.mapped) > 1 && m.status.RSSShmem.OrZero() > 0 {
		return false, nil
	}
	if err := d.readRollup(m, r); err != nil {
		return false, err
	}
	if len(r.mapped) == 1 {
		only := &r.mapped[0]
		only.PSS, only.RSS = min(r.counters.PSSShmem.OrZero(), only.length), min(m.status.RSSShmem.OrZero(), only.length)
	}
	// The rollup is split by kind since Linux 5.3.
	return r.counters.PSSAnon.IsKnown() && (len(r.mapped) == 1 || r.counters.PSSShmem.OrZero() == 0), nil
}

// readSmaps returns mappings that are valid until the next read.
func (d *reader) readSmaps(m *member) ([]model.Mapping, error) {
	maps, err := d.files.readMaps(m.dir+"/smaps", d.scratch[:0])
	if err != nil {
		return nil, err
	}
	if len(maps) == 0 {
		return nil, unix.ESRCH // an address space that is gone reads as empty
	}
	d.scratch = maps
	return maps, nil
}
