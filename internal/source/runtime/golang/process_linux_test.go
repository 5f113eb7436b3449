package golang

import (
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/sourcetest"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/target/live"
)

// swapping is this process, with one page that seems to be in swap. It notes the pages that are read.
type swapping struct {
	target.Process
	swapped uint64
	read    map[uint64]bool
}

type swappingMemory struct {
	target.Memory
	process *swapping
}

func (s *swapping) OpenMemory() (target.Memory, error) {
	memory, err := s.Process.OpenMemory()
	return swappingMemory{memory, s}, err
}

func (m swappingMemory) PageStates(address uint64, into []target.PageState) error {
	err := m.Memory.PageStates(address, into)
	if i := m.process.swapped - address/pageSize; i < uint64(len(into)) {
		into[i] = target.Swapped
	}
	return err
}

func (m swappingMemory) touches(address uint64, size int) (swapped bool) {
	for i := range target.PageCount(address, uint64(size)) {
		m.process.read[address/pageSize+i] = true
		swapped = swapped || address/pageSize+i == m.process.swapped
	}
	return swapped
}

func (m swappingMemory) ReadAt(into []byte, address int64) (int, error) {
	if m.touches(uint64(address), len(into)) {
		return 0, target.ErrNotResident
	}
	return m.Memory.ReadAt(into, address)
}

func (m swappingMemory) ReadResident(into []byte, address uint64, state target.PageState) error {
	if m.touches(address, len(into)) {
		panic("a swapped page was brought in")
	}
	return m.Memory.ReadResident(into, address, state)
}

func TestASwappedPageCostsOnlyWhatIsOnIt(t *testing.T) {
	runtime.GC()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	info, _ := procfs.Identify(os.Getpid())
	self := &swapping{Process: live.New(info), read: map[uint64]bool{}}
	open := func() *process {
		instance, _ := New(sourcetest.NewHost()).Open(self)
		return instance.(*process)
	}
	collect := func(p *process) (heap *model.Node, problems []model.Problem) {
		subject := source.Subject{Proc: info, Sample: &model.ProcessSample{}}
		result := p.Collect(t.Context(), subject, source.Request{Detail: model.Light, Explicit: true})
		if i := slices.IndexFunc(result.Nodes, func(n model.Node) bool { return n.Path == heapPath }); i >= 0 {
			heap = &result.Nodes[i]
		}
		return heap, result.Problems
	}
	known := open()
	defer known.Close()
	if heap, problems := collect(known); heap == nil {
		t.Fatal(problems)
	}
	pages := self.read
	self.read = map[uint64]bool{}

	var vital []uint64
	for page := range pages {
		self.swapped = page
		if heap, problems := collect(known); heap == nil {
			t.Errorf("without the page %#x, a process that was read before lost its sizes: %v", page, problems)
		}
		fresh := open()
		if heap, problems := collect(fresh); heap == nil && len(problems) == 1 {
			vital = append(vital, page)
		} else if heap == nil {
			t.Errorf("without the page %#x there are neither sizes nor one reason: %v", page, problems)
		}

		// Nothing wrong may be remembered once the page is back.
		self.swapped = 0
		fresh.locating = fresh.source.host.Budget().Task()
		if heap, problems := collect(fresh); heap == nil || len(problems) > 0 || *fresh.located != *known.located {
			t.Errorf("after the page %#x came back: %v, and %+v for %+v", page, problems, fresh.located, known.located)
		}
		fresh.Close()
	}
	globals := known.zeroed().plus(known.bias())
	// The counters may touch three pages, and moduledata, the allocator of spans and pageAlloc.inUse two each.
	const mostVital = 9
	if len(vital) == 0 || len(vital) > mostVital || slices.Max(vital)*pageSize >= globals.end {
		t.Errorf("of %d pages, the first reading needs %#x; the global variables end at %#x", len(pages), vital, globals.end)
	}
	t.Logf("%d of %d pages are vital", len(vital), len(pages))
}

func TestOnlySomeProcessesStayOpenBetweenDumps(t *testing.T) {
	descriptors := func() int {
		entries, _ := os.ReadDir("/proc/self/fd")
		return len(entries)
	}
	info, _ := procfs.Identify(os.Getpid())
	s := New(sourcetest.NewHost())
	before := descriptors()
	for range 2 { // the second round finds the places of the first free
		var instances []source.Instance
		for range maxKeptOpen + 5 {
			instance, _ := s.Open(live.New(info))
			instance.Collect(t.Context(), source.Subject{Proc: info, Sample: &model.ProcessSample{}}, source.Request{})
			instances = append(instances, instance)
		}
		// Each may also hold the executable, for a page that it has not touched.
		if held := descriptors() - before; held < 2*maxKeptOpen || held > 3*maxKeptOpen || held%maxKeptOpen != 0 {
			t.Errorf("%d descriptors stay open", held)
		}
		for _, instance := range instances {
			instance.Close()
		}
		if left := descriptors() - before; left != 0 {
			t.Errorf("%d descriptors are left", left)
		}
	}
}
