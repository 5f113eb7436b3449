package linux

import (
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/model"
)

// leastUnseenPeak is the peak from which a process that no poll saw is entered into the recording.
const leastUnseenPeak = 1 << 20

// accounts takes the kernel's records of exits, where we may have them.
type accounts struct {
	source  *taskstats
	isTried bool
	// hasLoss is true if records were lost since the last poll.
	hasLoss bool
	// nonMembers are the processes that are no members, and of which some thread has lately ended.
	nonMembers map[int]*account
}

// account is the sum of the exit records of one process's threads.
type account struct {
	pid, ppid            int
	name                 string
	faults, mappedWrites int64
	highWater            int64
	lifetime             time.Duration
	status               unix.WaitStatus
	isForked, isClosed   bool
	program              model.FileID
	// poll is the one that had its latest record.
	poll int
}

func (a *accounts) open() {
	if !a.isTried {
		*a = accounts{isTried: true, source: openTaskstats(), nonMembers: map[int]*account{}}
	}
}

func (a *accounts) close() {
	if a.source != nil {
		a.source.close()
		a.source = nil
	}
}

// isWhole reports whether every exit since the last poll has its record.
func (a *accounts) isWhole() bool { return a.source != nil && !a.hasLoss }

func (a *account) add(record *unix.Taskstats) {
	const forkedWithoutExec, lastOfGroup = 0x01, 0x20
	a.faults += int64(record.Ac_minflt + record.Ac_majflt)
	a.mappedWrites += max(0, int64(record.Write_bytes)-int64(record.Write_char))
	a.highWater = max(a.highWater, int64(record.Hiwater_rss)<<10)
	a.isClosed = a.isClosed || record.Ac_flag&lastOfGroup != 0
	a.pid = int(record.Ac_tgid)
	if record.Ac_pid == record.Ac_tgid {
		name := make([]byte, len(record.Ac_comm))
		for i, c := range record.Ac_comm {
			name[i] = byte(c)
		}
		a.name, a.ppid, a.isForked = unix.ByteSliceToString(name), int(record.Ac_ppid), record.Ac_flag&forkedWithoutExec != 0
		a.program = model.FileID{Device: record.Ac_exe_dev, Inode: record.Ac_exe_inode}
		a.lifetime, a.status = time.Duration(record.Ac_etime)*time.Microsecond, unix.WaitStatus(record.Ac_exitcode)
	}
}

// readAccounts weighs the ends of the members, and of their descendants that no poll saw.
func (g *Group) readAccounts() {
	a := &g.accounts
	if a.source == nil {
		return
	}
	isWhole := a.source.drain(func(record *unix.Taskstats) {
		pid := int(record.Ac_tgid)
		if m := g.find(pid); m != nil {
			m.account.add(record)
			if m.account.isClosed {
				g.closeAccount(m)
			}
			return
		}
		if a.nonMembers[pid] == nil {
			a.nonMembers[pid] = &account{}
		}
		a.nonMembers[pid].add(record)
		a.nonMembers[pid].poll = g.pollCount
	})
	a.hasLoss = a.hasLoss || !isWhole

	var ours []*account
	for _, nonMember := range a.nonMembers {
		if nonMember.isClosed {
			ours = append(ours, nonMember)
		}
	}
	slices.SortFunc(ours, func(a, b *account) int { return a.pid - b.pid })
	for _, nonMember := range ours {
		up := nonMember
		for depth := 0; a.nonMembers[up.ppid] != nil && depth < len(a.nonMembers); depth++ {
			up = a.nonMembers[up.ppid]
		}
		if m := g.find(nonMember.pid); m != nil {
			m.account = *nonMember
			g.closeAccount(m)
		} else if ancestor := g.find(up.ppid); ancestor != nil {
			g.addUnseen(nonMember, ancestor)
		} else {
			continue // its parent may be found by the next poll
		}
		nonMember.isClosed = false
	}
	maps.DeleteFunc(a.nonMembers, func(_ int, nonMember *account) bool { return nonMember.poll < g.pollCount-1 })
}

// closeAccount weighs the high-water mark that a member ended with.
func (g *Group) closeAccount(m *member) {
	a, before := &m.account, m.last
	g.highestRSS = max(g.highestRSS, a.highWater)
	m.since.IsOld = m.since.IsOld || g.hasSpannedPoll(a)
	if m.proc.Forked == a.isForked {
		g.rename(m, a.name)
	}
	if !m.running() {
		g.left = append(g.left, m)
	}
	if m.proc.Forked && !a.isForked {
		// It called exec after the last look, and that program is one that was never seen.
		a.faults -= before.faults
		g.addUnseen(a, m)
		return
	}
	if a.highWater <= before.highWater || !m.isCounted() || a.program == ourProgram() {
		return
	}
	top := rise{bytes: a.highWater - before.rss, faults: a.faults - before.faults}
	if top.faults < 0 {
		// Some of its threads ended before the recording began.
		m.since.Possible.Raise(m.grown(before, top.bytes-fileFaultAllowance), model.ExitAccount)
		return
	}
	m.noteReach(m.grown(before, min(top.bytes, top.faults*pageSize)), 0)
	g.weighRise(m, before, top, model.ExitAccount, func(*member) int64 { return a.mappedWrites })
}

// hasSpannedPoll reports whether a process ran for most of the time since the last poll.
func (g *Group) hasSpannedPoll(a *account) bool { return a.lifetime > (g.now()-g.lastPoll)/2 }

// addUnseen enters a process that came and went between two polls.
func (g *Group) addUnseen(a *account, ancestor *member) {
	g.highestRSS = max(g.highestRSS, a.highWater)
	if a.program == ourProgram() {
		return
	}
	m, top := &member{}, rise{bytes: a.highWater, faults: a.faults}
	if a.isForked {
		top.bytes -= ancestor.last.highWater - ancestor.last.file
	}
	m.noteReach(max(0, min(top.bytes, top.faults*pageSize)), 0)
	g.weighRise(m, look{}, top, model.ExitAccount, func(*member) int64 { return a.mappedWrites })
	share := m.since
	share.Proc, share.Ended, share.Unnamed, share.IsOld = ancestor.proc.ID, true, true, g.hasSpannedPoll(a)
	if max(share.Proven.Bytes, share.Possible.Bytes) >= leastUnseenPeak {
		exit := exitWith(a.status)
		exit.Time, exit.PeakRSS = g.now(), model.Known(a.highWater)
		proc := secret.Masker{}.Proc(model.ProcessInfo{
			ID: g.NewProcessID(), Image: model.Image{PID: a.pid, Forked: a.isForked}, PPID: a.ppid, Parent: ancestor.proc.ID,
			Name: a.name, Start: max(0, exit.Time-a.lifetime), Exit: &exit,
		})
		if a.pid == ancestor.proc.PID {
			proc.Parent, proc.StartTicks = ancestor.proc.Parent, ancestor.proc.StartTicks
		}
		g.changed = append(g.changed, proc)
		share.Proc, share.Name, share.Unnamed = proc.ID, proc.Name, false
	}
	g.shares = append(g.shares, share)
}
