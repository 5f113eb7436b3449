package chromium

import (
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

const hung = "it did not answer the browser, so it is hung or very busy; only the kernel's figures are shown"

func complaint(text string) source.Result {
	return source.Result{Report: model.Report{Problems: []model.Problem{{Source: Name, Text: text}}}}
}

// fail tells of a failure once: at the browser process, if the dump has it.
func (f *family) fail(err error) map[model.ProcessID]source.Result {
	text := err.Error()
	if f.mayRefuseDebugging() {
		text += ". Google Chrome takes no questions with its default profile; give it --user-data-dir=DIR"
	}
	return map[model.ProcessID]source.Result{f.members[len(f.members)-1].Proc.ID: complaint(text)}
}

// distribute gives each process its part of a report.
func (f *family) distribute(r *report) map[model.ProcessID]source.Result {
	answers := map[model.ProcessID]source.Result{}
	for _, member := range f.members {
		pid := knownAs(member.Proc.PID, f.depth)
		proc, listed := r.procs[pid]
		// One that is not listed has not yet introduced itself to the browser.
		if !listed {
			continue
		}
		if isTracingService(member.Proc) {
			answers[member.Proc.ID] = observer(member.Sample)
			continue
		}
		answer := source.Result{Report: r.answers[pid]}
		if len(answer.Nodes) == 0 && !hasEnded(member.Proc.PID) {
			answer = complaint(hung)
		}
		answer.Type, answer.Labels = proc.Type, proc.Labels
		answers[member.Proc.ID] = answer
	}
	return answers
}

// observer shows the memory of the tracing service, which the footprint leaves out.
func observer(process *model.ProcessSample) source.Result {
	return source.Result{Type: "tracing", Report: model.Report{Nodes: []model.Node{
		{ID: model.NodeID(model.TracingRoot), Path: model.TracingRoot, Size: process.PSSAnon},
	}}}
}
