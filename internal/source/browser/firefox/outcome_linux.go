package firefox

import (
	"errors"
	"slices"

	"github.com/memcensus/memcensus/internal/format/aboutmemory"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
)

const (
	forkServer = "forkserver"
	// sandboxHelper lives for a moment while a child enters its sandbox.
	sandboxHelper = "Chroot Helper"
)

// outcome is what came of asking one browser.
type outcome struct {
	// report is only a part if there is an error too.
	report *aboutmemory.Report
	err    error
	// knownAs has the pids in the report of the processes that ran when it was asked for.
	knownAs map[model.ProcessID]int
}

// distribute gives each member its nodes, or the reason why it has none. Firefox
// itself does not say who is missing.
func (o *outcome) distribute(g group, detail model.Detail, results map[model.ProcessID]source.Result) {
	for _, proc := range g.members {
		var result source.Result
		reported := o.find(proc)
		if reported != nil {
			result.Report, result.Type = reported.Report, reported.Type
			result.Dialect, result.Heaps = model.DialectKinds, wellknown.FirefoxHeaps
			result.Nodes = summarize(result.Nodes, detail)
			if reported.Site != "" {
				result.Labels = []string{reported.Site}
			}
		}
		if problem := o.problem(g, proc, reported != nil); problem.Text != "" {
			problem.Source = aboutmemory.Source
			result.Problems = append(result.Problems, problem)
		}
		results[proc.ID] = result
	}
}

func (o *outcome) find(proc *model.ProcessInfo) *aboutmemory.Process {
	pid, asked := o.knownAs[proc.ID]
	if o.report == nil || !asked {
		return nil
	}
	if at := slices.IndexFunc(o.report.Processes, func(p aboutmemory.Process) bool { return p.PID == pid }); at >= 0 {
		return &o.report.Processes[at]
	}
	return nil
}

func (o *outcome) problem(g group, proc *model.ProcessInfo, reported bool) model.Problem {
	isParent := g.browser != nil && g.proc.ID == proc.ID
	switch {
	case o.err == nil && reported, proc.Name == sandboxHelper:
		return model.Problem{}
	case !proc.Forked && slices.Contains(proc.Args, forkServer):
		return model.Problem{Text: "Firefox's fork server writes no memory report; " +
			"only the kernel's counters are shown", Informational: true}
	case isParent && o.err != nil, g.browser == nil:
		return model.Problem{Text: o.err.Error()}
	}
	switch stat := procfs.StatOf(proc.PID); {
	case stat.State == 'T' || stat.State == 't':
		return model.Problem{Text: "it is stopped, and holds up Firefox's memory report; continue or end it"}
	case reported:
		return model.Problem{Text: "Firefox's memory report was unfinished, " +
			"so its heap-unclassified may include records that had not been written"}
	case stat.StartTicks != proc.StartTicks || stat.Exiting():
		return model.Problem{Text: "it ended or crashed before it reported its memory"}
	case o.err == nil:
		return model.Problem{Text: "Firefox left it out of its memory report: it had only just started, or it hangs"}
	case errors.Is(o.err, errLate) && stat.State == 'R':
		return model.Problem{Text: "it is busy or hangs, and did not report its memory in time"}
	case errors.Is(o.err, errLate):
		return model.Problem{Text: "Firefox had not yet written its part of the unfinished memory report"}
	}
	return model.Problem{Text: "Firefox gave no memory report on it"}
}
