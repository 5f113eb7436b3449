package diff

import (
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// Role is what matches a process with its like in another run. Processes of one
// role are added up.
type Role struct{ Name, Type string }

// RoleOf returns the role of a process.
func RoleOf(proc *model.ProcessInfo) Role {
	name := apply([]rule{pidRule}, proc.Name)
	if name != proc.Name {
		// Such a name was made to describe the process, and already holds its type.
		return Role{Name: name}
	}
	return Role{name, proc.Type}
}

func (r Role) String() string { return (&model.ProcessInfo{Name: r.Name, Type: r.Type}).Role() }

// Match gives the processes of two sides their roles. byType is for a side whose
// names are anonymized.
func Match(procs [2][]*model.ProcessInfo, byType bool) [2]map[model.ProcessID]Role {
	var roles [2]map[model.ProcessID]Role
	var isolates [2]bool
	for _, side := range Sides {
		roles[side] = map[model.ProcessID]Role{}
		for _, proc := range procs[side] {
			roles[side][proc.ID] = RoleOf(proc)
			if byType && proc.Type != "" {
				roles[side][proc.ID] = Role{Name: proc.Type}
			}
			isolates[side] = isolates[side] || isIsolatedSite(roles[side][proc.ID])
		}
	}
	distinct := [2]map[Role]bool{{}, {}}
	for _, side := range Sides {
		for id, role := range roles[side] {
			// Firefox may have run with a process for each site on one side only.
			if isolates[Before] != isolates[After] && isIsolatedSite(role) {
				roles[side][id] = Role{Name: "web (pid NNN)"}
			}
			distinct[side][roles[side][id]] = true
		}
	}
	// Two builds of one program may be named differently.
	if len(distinct[Before]) == 1 && len(distinct[After]) == 1 {
		for id := range roles[Before] {
			roles[Before][id] = roles[After][procs[After][0].ID]
		}
	}
	return roles
}

func isIsolatedSite(role Role) bool { return strings.HasPrefix(role.Name, "webIsolated") }
