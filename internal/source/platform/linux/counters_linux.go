package linux

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/procfs"
)

// rssCounters says how far the kernel's cheap counters of RSS can be from the truth. Its zero value is for exact ones.
//
// Before Linux 6.2 each thread keeps its last 64 faults to itself, so the counters run low. Since then each
// CPU keeps gains and losses to itself until they make a batch, so they err both ways. Linux 6.16 and some
// stable releases add those in for status and statm, though not for stat or for any high-water mark.
type rssCounters struct {
	// batch is the most bytes that one thread or CPU holds back.
	batch int64
	// cpus is 0 where the threads hold them.
	cpus     int64
	isSummed bool
}

const (
	threadBatchPages   = 64
	leastCPUBatchPages = 32
)

func perCPUCounters(cpus int64, isSummed bool) rssCounters {
	return rssCounters{batch: (max(leastCPUBatchPages, 2*cpus) - 1) * pageSize, cpus: cpus, isSummed: isSummed}
}

// machineCounters describes those of the running kernel.
var machineCounters = sync.OnceValue(func() rssCounters {
	var system unix.Utsname
	_ = unix.Uname(&system)
	var major, minor int
	_, _ = fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d.%d", &major, &minor)
	switch {
	case procfs.IsGVisor():
		return rssCounters{}
	case major < 6 || major == 6 && minor < 2:
		return rssCounters{batch: threadBatchPages * pageSize}
	}
	online, _ := os.ReadFile("/sys/devices/system/cpu/online")
	return perCPUCounters(max(countCPUs(string(online)), int64(runtime.NumCPU())), showsEachPage())
})

// countCPUs counts those in a list such as "0-3,8".
func countCPUs(list string) (count int64) {
	for part := range strings.SplitSeq(list, ",") {
		var first, last int64
		if fields, _ := fmt.Sscanf(part, "%d-%d", &first, &last); fields > 0 {
			count += max(first, last) - first + 1
		}
	}
	return count
}

// showsEachPage tries whether status sums the counters. A kernel's version does not tell what patches it has.
func showsEachPage() bool {
	// Our other threads may free memory meanwhile, so a few pages in a row are enough.
	const pages, inARow = 12, 3
	memory, err := unix.Mmap(-1, 0, pages*int(pageSize), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return false
	}
	defer unix.Munmap(memory) //nolint:errcheck // it fails only for a bad range
	var f files
	var before, shown int64
	for page := int64(0); page < pages && shown < inARow; page++ {
		memory[page*pageSize] = 1
		text, _ := f.read("/proc/self/status")
		now := procfs.ParseStatus(text).RSSAnon.OrZero()
		shown++
		if grew := now - before; grew <= 0 || grew >= leastCPUBatchPages*pageSize {
			shown = 0
		}
		before = now
	}
	return shown == inARow
}

// worstError returns the error of a counter that is not summed, less the leastRise that all rules allow for.
func (c rssCounters) worstError(threads int) int64 {
	if c.cpus == 0 {
		return max(0, int64(threads)*c.batch-leastRise)
	}
	return max(0, c.cpus*c.batch-leastRise)
}

// statusErrors returns how far status may lie above the truth, and how far below.
func (c rssCounters) statusErrors(threads int) (above, below int64) {
	switch {
	case c.isSummed:
		return 0, 0
	case c.cpus == 0:
		return 0, c.worstError(threads)
	}
	return c.worstError(threads), c.worstError(threads)
}

// markError returns how far a high-water mark's rise since a look may be off. In so short a time each
// thread changes what one CPU holds back.
func (c rssCounters) markError(since look) int64 {
	moved := int64(max(1, since.threads)) * c.batch
	if c.isSummed {
		moved += since.heldBack
	}
	return max(0, min(moved-leastRise, c.worstError(since.threads)))
}

// anonymousRange returns the least and the most anonymous memory that a process has. Within the counters'
// error it goes by the last deep read, and by the faults since, each of which brought in at most a page
// that is not counted yet.
func (m *member) anonymousRange() (least, most int64) {
	now := m.anonymous()
	above, below := m.counters.statusErrors(m.stat.ThreadCount)
	if below == 0 {
		return now, now
	}
	change, faulted := now-m.anonymousThen, (m.stat.FaultCount-m.faultCount)*pageSize
	least = max(0, now-above, m.exactThen+min(0, change))
	return least, max(least, min(now+below, m.exactThen+max(0, change)+faulted))
}

// uncounted returns how far the error of the counters may leave its share short.
func (m *member) uncounted() int64 {
	if !m.isCounted() {
		return 0
	}
	least, most := m.anonymousRange()
	return most - least
}
