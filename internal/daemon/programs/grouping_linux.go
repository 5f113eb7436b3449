package programs

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/memcensus/memcensus/internal/analysis/program"
	"github.com/memcensus/memcensus/internal/daemon/serveconfig"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/platform/linux"
)

// Target returns the processes that a configuration watches, beside some pids.
func Target(config *serveconfig.Config, pids []int) linux.Selection {
	target := linux.Selection{PIDs: pids, Waits: true, All: config.All || len(config.Targets)+len(pids) == 0}
	if !target.All && len(config.Targets) > 0 {
		target.Chooses = func(pid int, name string) bool {
			return findTarget(config, &candidate{pid: pid, name: name}) != nil
		}
	}
	return target
}

// candidate is a process whose cgroups are read only if they are asked for.
type candidate struct {
	pid        int
	name       string
	membership program.Membership
}

func (c *candidate) cgroups() program.Membership {
	if c.membership == "" {
		c.membership = program.Membership(procfs.Text(c.pid, "cgroup"))
	}
	return c.membership
}

func findTarget(config *serveconfig.Config, c *candidate) *serveconfig.Target {
	short := func(unit string) string { return strings.TrimSuffix(unit, ".service") }
	i := slices.IndexFunc(config.Targets, func(t serveconfig.Target) bool {
		return (t.Name.Regexp == nil || t.Name.MatchString(c.name)) &&
			(t.Unit == "" || short(c.cgroups().Unit()) == short(t.Unit)) &&
			(t.Cgroup == "" || c.cgroups().Within(t.Cgroup))
	})
	if i < 0 {
		return nil
	}
	return &config.Targets[i]
}

// nameProgram returns the name of the program that a new process belongs to.
func (w *Watcher) nameProgram(proc *model.ProcessInfo, c *candidate) string {
	target, parent := findTarget(w.config, c), w.members[proc.Parent]
	by := w.config.GroupBy
	switch {
	case target != nil && target.Program != "":
		return target.Program
	case parent != nil && (parent.program.configured || c.cgroups() == ""):
		return parent.program.name
	case target != nil && target.Unit != "":
		return c.cgroups().Unit()
	case by == serveconfig.Auto && c.cgroups() == w.ownCgroups:
		// memcensus runs in the same container or unit, so that tells nothing apart.
	case (by == serveconfig.Auto || by == serveconfig.ByContainer) && c.cgroups().Container() != "":
		return "container " + c.cgroups().Container()
	case (by == serveconfig.Auto || by == serveconfig.ByUnit) && c.cgroups().Unit() != "":
		return c.cgroups().Unit()
	}
	return cmp.Or(program.Label(program.Root(proc, w.procs), w.config.WithArguments), "process")
}

// maxNameBytes keeps a name, escaped, within that of a file.
const maxNameBytes = 80

// tidyName makes a target's name fit for a label, a folder and a page.
func tidyName(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) || r == unicode.ReplacementChar {
			return '?'
		}
		return r
	}, name[:min(len(name), maxNameBytes)])
}
