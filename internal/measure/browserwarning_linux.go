package measure

import (
	"regexp"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/all"
)

// startupTime is how long a browser may be out of reach before that is worth a line.
const startupTime = 3 * time.Second

// BrowserNames lists what --browser can ask.
const BrowserNames = "Chromium, Electron or Firefox"

// browserProgram matches the names of their processes.
var browserProgram = regexp.MustCompile(`(?i)^(chrom(e|ium)|firefox|electron|msedge)`)

// browserWarning is a model.Sink that warns when --browser is to no avail, so that nobody learns of that
// only at the end of a long recording.
type browserWarning struct {
	model.Sink
	procs           map[model.ProcessID]model.ProcessInfo
	asked, answered bool
	// problem is the first that a browser had, and since is when that began.
	problem string
	since   time.Duration
	warned  bool
	// seen is the first process that looked like a browser.
	seen string
}

func isFromBrowser(problem model.Problem) bool {
	return slices.ContainsFunc(all.Sources, func(f source.Factory) bool {
		return f.Rank == source.Browser && f.Name == problem.Source
	})
}

func (w *browserWarning) Proc(proc model.ProcessInfo) {
	w.Sink.Proc(proc)
	if !w.answered {
		w.procs[proc.ID] = proc
	}
}

func (w *browserWarning) Dump(dump *model.Dump, totals model.Totals) {
	w.Sink.Dump(dump, totals)
	for i := 0; i < len(dump.Processes) && !w.answered; i++ {
		sample := &dump.Processes[i]
		proc := w.procs[sample.Proc]
		w.asked = true
		w.answered = sample.Dialect != model.DialectRanges
		if w.seen == "" && (browserProgram.MatchString(proc.Name) || proc.Type == "zygote") {
			w.seen = proc.Label()
		}
		at := slices.IndexFunc(sample.Problems, isFromBrowser)
		switch {
		case at < 0:
		case w.problem == "":
			w.problem, w.since = proc.Label()+": "+sample.Problems[at].Text, dump.Time
		case dump.Time-w.since > startupTime:
			w.warn()
		}
	}
}

func (w *browserWarning) warn() {
	if !w.answered && !w.warned {
		w.warned = true
		console.Warn(w.problem)
	}
}

func (w *browserWarning) End(end *model.End) error {
	if w.problem == "" && w.asked {
		w.problem, w.warned = "--browser found no running "+BrowserNames+" to ask", false
		if w.seen != "" {
			w.problem = w.seen + " was not ready to answer --browser in any dump; let it run for longer"
		}
	}
	if w.problem != "" {
		w.warn()
	}
	return w.Sink.End(end)
}
