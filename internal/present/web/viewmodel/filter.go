package viewmodel

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/model"
)

// processFilter selects processes; it is the parameter "process". It is empty for all, a ProcessID for one,
// "r" and a hash for those of a role, and that with "-" and a pid for that pid's children of the role.
type processFilter string

func filterForProcess(proc *model.ProcessInfo) processFilter {
	return processFilter(strconv.Itoa(int(proc.ID)))
}

func filterForRole(role string) processFilter {
	return processFilter(fmt.Sprintf("r%06x", model.NodeID(role)&0xffffff))
}

func filterForSiblings(proc *model.ProcessInfo) processFilter {
	return filterForRole(roleOf(proc)) + processFilter("-"+strconv.Itoa(proc.PPID))
}

func roleOf(proc *model.ProcessInfo) string { return diff.RoleOf(proc).String() }

func (s processFilter) isRole() bool { return strings.HasPrefix(string(s), "r") }

// role returns the filter without its condition on the parent.
func (s processFilter) role() processFilter {
	role, _, _ := strings.Cut(string(s), "-")
	return processFilter(role)
}

func (s processFilter) includes(proc *model.ProcessInfo) bool {
	switch {
	case s == "":
		return true
	case !s.isRole():
		return s == filterForProcess(proc)
	case s == s.role():
		return s == filterForRole(roleOf(proc))
	}
	return s == filterForSiblings(proc)
}

// PIDOf returns the pid of the process that the parameter "process" names, or 0 if it names none or several.
func PIDOf(recording *model.Recording, process string) int {
	id, _ := strconv.ParseUint(process, 10, 32)
	return recording.Proc(model.ProcessID(id)).PID
}

var globalProc = &model.ProcessInfo{Name: model.GlobalRoot}

// proc returns the process with an id, or the pseudo-process that owns the global nodes.
func (f *file) proc(id model.ProcessID) *model.ProcessInfo {
	if id == 0 {
		return globalProc
	}
	return f.Proc(id)
}

func labelOf(proc *model.ProcessInfo) string {
	if proc.ID == 0 {
		return "shared between processes"
	}
	return proc.Label()
}

func several(role string, count int) string { return fmt.Sprintf("%s ×%d", role, count) }

// addProcessMenu adds the menu of processes, and returns the chosen filter. One that has
// no process here stays chosen, so that stepping through dumps does not lose it.
func (r request) addProcessMenu(panel *Panel, procs []*model.ProcessInfo) processFilter {
	wanted := processFilter(r.params["process"])
	choices := []Choice{{"", "All processes"}}
	counts, included := map[string]int{}, 0
	for _, proc := range procs {
		counts[roleOf(proc)]++
	}
	listed := map[processFilter]bool{"": true}
	list := func(s processFilter, label string) {
		if !listed[s] {
			listed[s], choices = true, append(choices, Choice{string(s), label})
		}
	}
	for _, proc := range procs {
		if role := roleOf(proc); counts[role] > 1 {
			list(filterForRole(role), several(role, counts[role]))
		}
	}
	label := "A process that is not in this dump"
	for _, proc := range procs {
		if len(procs) > 1 {
			list(filterForProcess(proc), labelOf(proc))
		}
		if wanted.includes(proc) {
			included++
			if included == 1 {
				label = labelOf(proc)
			} else {
				label = several(roleOf(proc), included)
			}
		}
	}
	list(wanted, label)
	return processFilter(panel.addMenu("process", string(wanted), choices...))
}

var absentProcess = &EmptyState{
	Title: "This process is not in this dump", Text: "Pick another process, or a moment at which it ran.",
}

// bandOf names a process's band in the timeline. A server and the workers that it
// forks have one role, but are not alike.
func (f *file) bandOf(proc *model.ProcessInfo) string {
	if parent := f.Procs[proc.Parent]; parent != nil && parent.Role() == proc.Role() {
		return proc.Role() + " children"
	}
	return proc.Role()
}
