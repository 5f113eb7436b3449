package chromium

import (
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
)

const hung = "it did not answer the browser, so it is hung or very busy; only the kernel's counters are shown"

func problem(text string) source.Result {
	return source.Result{Report: model.Report{Problems: []model.Problem{{Source: Name, Text: text}}}}
}

// fail reports a failure once: at the browser process, if the dump has it.
func (g *group) fail(err error) map[model.ProcessID]source.Result {
	text := err.Error()
	if g.mayRefuseDebugging() {
		text += ". Google Chrome refuses debugging with its default profile; give it --user-data-dir=DIR"
	}
	return map[model.ProcessID]source.Result{g.members[len(g.members)-1].Proc.ID: problem(text)}
}

// distribute gives each process its part of a report.
func (g *group) distribute(r report) map[model.ProcessID]source.Result {
	results := map[model.ProcessID]source.Result{}
	for _, member := range g.members {
		pid, isInside := procfs.PIDAtDepth(member.Proc.PID, g.depth)
		if !isInside {
			pid = member.Proc.PID
		}
		result, listed := r[pid]
		// One that is not listed has not yet introduced itself to the browser.
		if !listed {
			continue
		}
		if isTracingService(member.Proc) {
			results[member.Proc.ID] = observer(member.Sample)
			continue
		}
		if len(result.Nodes) == 0 && !hasEnded(member.Proc.PID) {
			result.Report = problem(hung).Report
		}
		results[member.Proc.ID] = result
	}
	return results
}

// observer returns the result that shows the memory of the tracing service, which the footprint leaves out.
func observer(process *model.ProcessSample) source.Result {
	return source.Result{Type: "tracing", Report: model.Report{Nodes: []model.Node{
		{ID: model.NodeID(model.TracingRoot), Path: model.TracingRoot, Size: process.PSSAnon},
	}}}
}
