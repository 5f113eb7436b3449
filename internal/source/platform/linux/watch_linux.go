package linux

import (
	"context"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/source"
)

// Watch is the source.Watch of a Group. It polls while nothing happens in it, without waking the Go
// scheduler: on a virtual machine that costs several times what a poll does.
//
// Nothing has happened to a process that has not run. One that has, and shares no
// memory, is also passed over while its RSS stays within half a percent and nobody forks.
type Watch struct {
	processes []watched
	// settling is true if the last poll saw a change, so that another must follow.
	settling bool
	// open is true if a process can join without any member running.
	open    bool
	lastPID int64
	// made is on the monotonic clock.
	made int64
}

const (
	// newcomerPeriod is the time between looks for newcomers to an idle open target.
	newcomerPeriod = 100 * time.Millisecond
	// mostSteady bounds the running processes whose RSS a watch follows.
	mostSteady = 16
	// leastShared is the inherited memory from which on a process's faults matter.
	leastShared = 1 << 20
	// tolerancePart is the part of its RSS by which a steady process may change.
	tolerancePart = 200
)

// isSteady reports whether m's RSS says all that a poll would learn from it.
func (m *member) isSteady() bool {
	return m.measurable() && !m.loading && !m.hidden && m.borrows == nil &&
		m.borneByOthers < leastShared && m.sharedShare == 0 && len(m.descriptors.open) == 0
}

func tolerance(pages int64) int64 { return pages / tolerancePart }

// Watch returns the state that the last poll saw. It may be used while other
// goroutines use the group, and its Wait must be called once.
func (g *Group) Watch() source.Watch {
	w := &Watch{
		settling: g.search.again && g.active, open: g.selection.Open(),
		lastPID: g.search.lastPID, made: new(waitState).now(),
	}
	steady := 0
	for _, m := range g.members {
		process := watched{clock: cpuClock(m.proc.PID), cpuTime: m.cpuTime, statm: -1}
		if m.activity != m.watchedActivity {
			pages := m.status.RSS.OrZero() / pageSize
			process.low, process.high = pages-tolerance(pages), pages+tolerance(pages)
			steady++
			w.settling = w.settling || steady > mostSteady || !m.isSteady() ||
				m.watchedPages < process.low || m.watchedPages > process.high
			process.dir, m.watchedActivity, m.watchedPages = m.dir, m.activity, pages
		}
		w.processes = append(w.processes, process)
	}
	return w
}

// Wait looks at the processes once a period, and returns when something has happened, when
// the time is over, when a look comes more than late after the one before, or when ctx is done.
func (w *Watch) Wait(ctx context.Context, period, atMost, late time.Duration) source.Looks {
	state := &waitState{loadavg: -1, lastPID: w.lastPID, late: int64(late), lastLook: w.made}
	switch {
	case w.settling:
		atMost = min(atMost, period)
	case w.open:
		atMost = min(atMost, max(period, newcomerPeriod))
	}
	for i := 0; i < len(w.processes) && atMost > period; i++ {
		process := &w.processes[i]
		if process.dir == "" {
			continue
		}
		if state.loadavg < 0 {
			state.loadavg, _ = open("/proc/loadavg", unix.O_RDONLY)
			defer state.loadavg.close()
		}
		process.statm, _ = open(process.dir+"/statm", unix.O_RDONLY)
		defer process.statm.close()
	}
	defer context.AfterFunc(ctx, func() {
		state.stop.Store(1)
		_, _, _ = unix.Syscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&state.stop)), futexWake, 1)
	})()
	waitWhileStill(w.processes, int64(period), int64(atMost), state)
	if state.longestGap == 0 {
		return source.Looks{}
	}
	last := time.Now().Add(time.Duration(state.lastLook - state.now()))
	return source.Looks{Last: last, LongestGap: time.Duration(state.longestGap)}
}
