package linux

import (
	"fmt"
	"regexp"
	"strings"
)

// Selection says which processes make up the group. Descendants belong to it too,
// except with Cgroup.
type Selection struct {
	PIDs []int
	// Name matches a process's name. Arguments play no part, so that a server's
	// clients are not taken for the server.
	Name   *regexp.Regexp
	Cgroup string
	All    bool
	// Chooses, if set, picks further processes by their pid and name.
	Chooses func(pid int, name string) bool
	// Waits makes it no error, and no end, that none of the processes runs.
	Waits bool
	// Launched is the group of `run`: the command given to Group.Adopt, and the
	// orphans that come to this process.
	Launched bool
	// ResetPeak resets the kernel's peak RSS of each process at each dump. The
	// peak is then exact, but the process's parent sees a smaller ru_maxrss.
	ResetPeak bool
}

// String returns the target as it is written on the command line.
func (t Selection) String() string {
	switch {
	case t.All:
		return "--all"
	case t.Name != nil:
		return "--name " + t.Name.String()
	case t.Cgroup != "":
		return "--cgroup " + t.Cgroup
	}
	return strings.Trim(fmt.Sprint(t.PIDs), "[]")
}

// Open reports whether processes may join the target without descending from
// a member.
func (t Selection) Open() bool { return t.All || t.Name != nil || t.Cgroup != "" || t.Chooses != nil }
