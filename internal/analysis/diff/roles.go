package diff

import (
	"maps"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// Role is what matches a process with its like in another run. Processes of one
// role are added up.
type Role struct{ Name, Type string }

// RoleOf returns the role of a process.
func RoleOf(proc *model.ProcessInfo) Role {
	name := pidRule.apply(proc.Name)
	if name != proc.Name {
		// Such a name was made to describe the process, and already holds its type.
		return Role{Name: name}
	}
	return Role{name, proc.Type}
}

func (r Role) String() string { return (&model.ProcessInfo{Name: r.Name, Type: r.Type}).Role() }

// matchRoles gives the processes of both sides their roles.
func (c *Changes) matchRoles() {
	// Where only one side's names are anonymized, processes can match only by their types.
	byType := c.asked.Before.Info.Anonymized != c.asked.After.Info.Anonymized
	if byType {
		c.warn("only one file is anonymized, so a name that it hides shows as removed and added; totals still compare")
	}
	var isolates [2]bool
	for _, side := range Sides {
		c.roleOf[side] = map[model.ProcessID]Role{}
		for id, proc := range c.asked.side(side).Procs {
			role := RoleOf(proc)
			if byType && proc.Type != "" {
				role = Role{Name: proc.Type}
			}
			c.roleOf[side][id], isolates[side] = role, isolates[side] || isIsolatedSite(role)
		}
	}
	distinct := [2]map[Role]bool{{}, {}}
	for _, side := range Sides {
		// A browser may have run with a process for each site on one side only.
		mergesSites := isolates[side] && !isolates[1-side] && DialectOf(c.asked.side(side)) == model.DialectKinds
		for id, role := range c.roleOf[side] {
			if mergesSites && isIsolatedSite(role) {
				role = anySite
			}
			c.roleOf[side][id], distinct[side][role] = role, true
		}
	}
	// Two builds of one program may be named differently.
	if len(distinct[Before]) == 1 && len(distinct[After]) == 1 {
		only := slices.Collect(maps.Keys(distinct[After]))[0]
		for id := range c.roleOf[Before] {
			c.roleOf[Before][id] = only
		}
	}
}

// roleNode returns the child of the root that holds a process.
func (c *Changes) roleNode(side Side, proc model.ProcessID) *Node {
	role, known := c.roleOf[side][proc]
	if !known {
		role = Role{Name: "process"}
	}
	if proc == 0 {
		role = Role{Name: model.GlobalRoot}
	}
	name := role.String()
	c.Roles[name] = role
	return c.Root.Child(name)
}
