package cli

import (
	"regexp"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/format/aboutmemory"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/browser/chromium"
)

// startupTime is how long a browser may be out of reach before that is worth a line.
const startupTime = 3 * time.Second

// browserWatch is a sink that warns when --browser is to no avail, so that nobody learns of that
// only at the end of a long recording.
type browserWatch struct {
	model.Sink
	procs           map[model.ProcessID]model.ProcessInfo
	asked, answered bool
	// problem is the first that a browser had, and since when.
	problem string
	since   time.Duration
	told    bool
	// seen is the first process that looked like a browser.
	seen string
}

var browserName = regexp.MustCompile(`(?i)^(chrom(e|ium)|firefox|electron|msedge)`)

func (w *browserWatch) Proc(proc model.ProcessInfo) {
	w.Sink.Proc(proc)
	if w.procs == nil {
		w.procs = map[model.ProcessID]model.ProcessInfo{}
	}
	if !w.answered {
		w.procs[proc.ID] = proc
	}
}

func (w *browserWatch) Dump(dump *model.Dump, totals model.Totals) {
	w.Sink.Dump(dump, totals)
	for i := 0; i < len(dump.Processes) && !w.answered; i++ {
		sample := &dump.Processes[i]
		proc := w.procs[sample.Proc]
		w.asked = true
		w.answered = sample.Dialect != model.DialectRanges
		if w.seen == "" && (browserName.MatchString(proc.Name) || proc.Type == "zygote") {
			w.seen = proc.Label()
		}
		at := slices.IndexFunc(sample.Problems, func(p model.Problem) bool { return p.Source == chromium.Name || p.Source == aboutmemory.Source })
		switch {
		case at < 0:
		case w.problem == "":
			w.problem, w.since = proc.Label()+": "+sample.Problems[at].Text, dump.Time
		case dump.Time-w.since > startupTime:
			w.tell()
		}
	}
}

func (w *browserWatch) tell() {
	if !w.answered && !w.told {
		w.told = true
		printWarnings([]string{w.problem})
	}
}

func (w *browserWatch) End(end *model.End) error {
	if w.problem == "" && w.asked {
		w.problem, w.told = "--browser found no running Chromium, Electron or Firefox to ask", false
		if w.seen != "" {
			w.problem = w.seen + " was not ready to answer --browser in any dump; let it run for longer"
		}
	}
	if w.problem != "" {
		w.tell()
	}
	return w.Sink.End(end)
}
