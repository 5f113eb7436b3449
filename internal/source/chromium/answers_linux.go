package chromium

import (
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// stallTime is a little less than the browser waits for a silent process.
const stallTime = 14 * time.Second

const hung = "it did not answer the browser, so it is hung or very busy; only the kernel's figures are shown"

func complaint(text string) source.Answer {
	return source.Answer{Report: model.Report{Problems: []model.Problem{{Source: Name, Text: text}}}}
}

// fail tells of a failure once: at the browser process, if the dump has it.
func (f *family) fail(err error) map[model.ProcID]source.Answer {
	return map[model.ProcID]source.Answer{f.members[len(f.members)-1].Proc.ID: complaint(err.Error())}
}

// distribute gives each process its part of a report.
func (f *family) distribute(r *report) map[model.ProcID]source.Answer {
	answers := map[model.ProcID]source.Answer{}
	for _, member := range f.members {
		pid := knownAs(member.Proc.PID, f.depth)
		proc, listed := r.procs[pid]
		// One that is not listed has not yet introduced itself to the browser.
		if !listed || isTracingService(member.Proc) {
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

// noteStall keeps the complaints of a dump that had to wait, for the dumps that then
// do not ask.
func (b *browser) noteStall(answers map[model.ProcID]source.Answer, took time.Duration) {
	b.lasting = map[model.ProcID]source.Answer{}
	for id, answer := range answers {
		if len(answer.Problems) > 0 && (took > stallTime || b.busy.Load()) {
			b.lasting[id] = source.Answer{Report: model.Report{Problems: answer.Problems}}
		}
	}
}

// observer describes the tracing service, a process that only our dumps have started.
// Its memory is shown, and discounted.
func observer(process *model.Process) source.Answer {
	resident := process.PSSAnon.Plus(process.SwapPSS)
	if !resident.IsKnown() {
		resident = model.Known(max(0, process.RSSAnon.OrZero()+process.Swap.OrZero()-process.BorneByOthers.OrZero()))
	}
	return source.Answer{Type: "tracing", Report: model.Report{Nodes: []model.Node{{
		ID: model.NodeID(model.TracingRoot), Path: model.TracingRoot, Size: resident,
		Entries: []model.Entry{{Name: "resident_size", Unit: model.UnitBytes, Number: resident.OrZero()}},
	}}}}
}
