package chromium

import (
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

const hung = "it did not answer the browser, so it is hung or very busy; only the kernel's figures are shown"

func complaint(text string) source.Answer {
	return source.Answer{Report: model.Report{Problems: []model.Problem{{Source: Name, Text: text}}}}
}

// fail tells of a failure once: at the browser process, if the dump has it.
func (f *family) fail(err error) map[model.ProcID]source.Answer {
	text := err.Error()
	if f.mayRefuseDebugging() {
		text += ". Google Chrome takes no questions with its default profile; give it --user-data-dir=DIR"
	}
	return map[model.ProcID]source.Answer{f.members[len(f.members)-1].Proc.ID: complaint(text)}
}

// distribute gives each process its part of a report.
func (f *family) distribute(r *report) map[model.ProcID]source.Answer {
	answers := map[model.ProcID]source.Answer{}
	for _, member := range f.members {
		pid := knownAs(member.Proc.PID, f.depth)
		proc, listed := r.procs[pid]
		// One that is not listed has not yet introduced itself to the browser.
		if !listed {
			continue
		}
		if isTracingService(member.Proc) {
			answers[member.Proc.ID] = observer(member.Kernel)
			continue
		}
		answer := source.Answer{Report: r.answers[pid]}
		if len(answer.Nodes) == 0 && !hasEnded(member.Proc.PID) {
			answer = complaint(hung)
		}
		answer.Type, answer.Labels = proc.Type, proc.Labels
		answers[member.Proc.ID] = answer
	}
	return answers
}

// observer shows the memory of the tracing service, which the footprint leaves out.
func observer(process *model.Process) source.Answer {
	return source.Answer{Type: "tracing", Report: model.Report{Nodes: []model.Node{
		{ID: model.NodeID(model.TracingRoot), Path: model.TracingRoot, Size: process.PSSAnon},
	}}}
}
