package recorder

import (
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// processTable remembers the running and the recently ended procs by pid, because
// sources speak of a process after the kernel has forgotten it.
type processTable map[int][]model.ProcessInfo

// get returns the table's own version of a proc, or nil.
func (r processTable) get(proc model.ProcessInfo) *model.ProcessInfo {
	procs := r[proc.PID]
	if i := slices.IndexFunc(procs, func(p model.ProcessInfo) bool { return p.ID == proc.ID }); i >= 0 {
		return &procs[i]
	}
	return nil
}

// update stores a new version of a proc, and reports whether there was an old one.
func (r processTable) update(proc model.ProcessInfo) bool {
	if old := r.get(proc); old != nil {
		*old = proc
		return true
	}
	r[proc.PID] = append(r[proc.PID], proc)
	return false
}

// at returns the proc that pid was running at a time, or else its first one.
func (r processTable) at(pid int, when time.Duration) (model.ProcessInfo, bool) {
	procs := r[pid]
	if len(procs) == 0 {
		return model.ProcessInfo{}, false
	}
	// An exec is seen up to a poll late, so a fork that went on to exec never
	// gets the benefit of the doubt.
	for _, proc := range procs {
		if proc.Exit == nil || when <= proc.Exit.Time && (!proc.Forked || !proc.Exit.Exec) {
			return proc, true
		}
	}
	return procs[len(procs)-1], true
}

// find returns the proc with an image.
func (r processTable) find(image model.Image) (model.ProcessInfo, bool) {
	for _, exact := range []bool{true, false} {
		for _, proc := range slices.Backward(r[image.PID]) {
			if proc.Image == image || !exact && proc.IsSameProgram(image) {
				return proc, true
			}
		}
	}
	return model.ProcessInfo{}, false
}

// prune forgets the procs that ended before a time.
func (r processTable) prune(before time.Duration) {
	for pid, procs := range r {
		r[pid] = slices.DeleteFunc(procs, func(p model.ProcessInfo) bool { return p.Exit != nil && p.Exit.Time < before })
		if len(r[pid]) == 0 {
			delete(r, pid)
		}
	}
}
