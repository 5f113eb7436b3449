package linux

import (
	"math/rand/v2"
	"os"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
)

// laggingCounter counts pages as the kernel does: each CPU or thread passes its changes on in batches.
type laggingCounter struct {
	shown, batch int64
	held         []int64
}

func (c *laggingCounter) add(holder int, pages int64) {
	c.held[holder] += pages
	if held := c.held[holder]; max(held, -held) >= c.batch {
		c.shown, c.held[holder] = c.shown+held, 0
	}
}

// A process grows and then churns on all CPUs, and is read deeply now and then.
func TestPollsMakeNoFalsePeakAndMissNoneOnManyCPUs(t *testing.T) {
	for name, c := range map[string]struct {
		counters       rssCounters
		holders, batch int
	}{
		"16 CPUs":                 {perCPUCounters(16, false), 16, 32},
		"64 CPUs":                 {perCPUCounters(64, false), 64, 128},
		"256 CPUs":                {perCPUCounters(256, false), 256, 512},
		"200 threads, before 6.2": {rssCounters{batch: threadBatchPages * pageSize}, 200, 65},
	} {
		random := rand.New(rand.NewPCG(1, 2))
		counter := laggingCounter{batch: int64(c.batch), held: make([]int64, c.holders)}
		m := &member{counters: c.counters, stat: procfs.Stat{ThreadCount: c.holders}}
		var pages, worstRaw int64
		for step := range 3000 {
			for range 40 {
				holder, change := random.IntN(c.holders), random.Int64N(21)
				if step > 1000 && holder%2 == 0 {
					change = -min(pages, change)
				}
				pages, m.stat.FaultCount = pages+change, m.stat.FaultCount+max(0, change)
				if change < 0 && c.counters.cpus == 0 {
					counter.shown += change // only faults are held back there
				} else {
					counter.add(holder, change)
				}
			}
			truth := pages * pageSize
			m.status.RSSAnon = model.Known(max(0, counter.shown) * pageSize)
			if step%100 == 50 {
				m.measured = measured{anonymousThen: m.anonymous(), exactThen: truth, faultCount: m.stat.FaultCount}
			}
			least, most := m.anonymousRange()
			if least > max(truth, m.exactThen)+leastRise || most < truth-leastRise || step%100 == 50 && most-least > leastRise {
				t.Fatalf("%s, step %d: %d bytes are given as %d to %d", name, step, truth, least, most)
			}
			worstRaw = max(worstRaw, m.anonymous()-truth, truth-m.anonymous())
		}
		if worstRaw < 2*leastRise {
			t.Errorf("%s: the counter was never off by more than %d bytes", name, worstRaw)
		}
	}
}

func TestASmallOrSummingMachineLosesNoSensitivity(t *testing.T) {
	for _, counters := range []rssCounters{perCPUCounters(256, true), {batch: leastRise}, {batch: leastRise / 2, cpus: 2}} {
		m := &member{counters: counters, stat: procfs.Stat{ThreadCount: 1, FaultCount: 1 << 20}}
		m.status.RSSAnon = model.Known(3 << 20)
		if m.privateEstimate() != 3<<20 || m.uncounted() != 0 {
			t.Errorf("with %+v, got %d bytes and perhaps %d more", counters, m.privateEstimate(), m.uncounted())
		}
	}
}

func TestAMarkProvesWhatItsThreadsCannotHaveHeldBack(t *testing.T) {
	const bytes = 20 << 20
	counters, churn := perCPUCounters(64, true), rise{bytes: bytes, faults: 10 * bytes / pageSize}
	if least, _ := churn.anonymousWithin(counters.markError(look{threads: 1})); least < bytes-counters.batch {
		t.Errorf("of one thread's rise, %d bytes are proven", least)
	}
	if least, most := churn.anonymousWithin(counters.markError(look{threads: 64})); least != 0 || most < 2*bytes {
		t.Errorf("64 threads' rise is %d to %d bytes", least, most)
	}
}

func TestTheMachinesCountersAreRecognized(t *testing.T) {
	for list, want := range map[string]int64{"0\n": 1, "0-255\n": 256, "0-3,8,10-11\n": 7, "": 0} {
		if got := countCPUs(list); got != want {
			t.Errorf("%q has %d CPUs", list, got)
		}
	}
	// A counter that is summed agrees with the page tables to the byte, in a process that is at rest.
	shell, _ := startShell(t, "read line")
	pid := shell.Process.Pid
	for procfs.StatOf(pid).State != 'S' {
		if _, err := os.Stat(procDir(pid)); err != nil {
			t.Fatal(err)
		}
	}
	agrees := procfs.ParseStatus(procfs.Text(pid, "status")).RSS == procfs.ParseRollup(procfs.Text(pid, "smaps_rollup")).RSS
	if isSummed := showsEachPage(); isSummed != agrees {
		t.Errorf("status seems summed: %v; it agrees with the page tables: %v", isSummed, agrees)
	}
}

func TestASandboxsTotalIsTakenFromForksFirst(t *testing.T) {
	forks, single := &pool{}, &pool{}
	for range 4 {
		forks.add(100<<20, 2<<20)
	}
	single.add(50<<20, 8<<20)
	for total, want := range map[int64][2]int64{500: {400, 50}, 250: {200, 50}, 150: {100, 50}, 145: {99, 46}, 70: {49, 21}} {
		c := fitPools([]*pool{forks, single}, total<<20)
		for i, p := range []*pool{forks, single} {
			if got := c.apply(p, p.counted, p.padding); (got+1<<19)>>20 != want[i] {
				t.Errorf("of %d MiB, pool %d has %d bytes, want %d MiB", total, i, got, want[i])
			}
		}
	}
}
