package coordinator

import (
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// roster remembers the running and the recently ended procs by pid, because
// sources speak of a process after the kernel has forgotten it.
type roster map[int][]model.Proc

// update stores a new version of a proc, and reports whether there was an old one.
func (r roster) update(proc model.Proc) bool {
	procs := r[proc.PID]
	if i := slices.IndexFunc(procs, func(p model.Proc) bool { return p.ID == proc.ID }); i >= 0 {
		procs[i] = proc
		return true
	}
	r[proc.PID] = append(procs, proc)
	return false
}

// at returns the proc that pid was running at a time, or else its first one.
func (r roster) at(pid int, when time.Duration) (model.Proc, bool) {
	procs := r[pid]
	if len(procs) == 0 {
		return model.Proc{}, false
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
func (r roster) find(image model.Image) (model.Proc, bool) {
	for _, exact := range []bool{true, false} {
		for _, proc := range slices.Backward(r[image.PID]) {
			if proc.Image == image || !exact && proc.Forked == image.Forked && (proc.StartStack == 0 || image.StartStack == 0) {
				return proc, true
			}
		}
	}
	return model.Proc{}, false
}

// prune forgets the procs that ended before a time.
func (r roster) prune(before time.Duration) {
	for pid, procs := range r {
		if r[pid] = slices.DeleteFunc(procs, func(p model.Proc) bool { return p.Exit != nil && p.Exit.Time < before }); len(r[pid]) == 0 {
			delete(r, pid)
		}
	}
}
