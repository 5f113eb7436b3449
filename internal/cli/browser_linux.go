package cli

import (
	"context"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/format/aboutmemory"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/browser/chromium"
	"github.com/memcensus/memcensus/internal/supervise"
)

// browserFlags are --browser and its settings.
type browserFlags struct {
	on       bool
	command  *cobra.Command
	chromium *chromium.Source
}

func (f *browserFlags) register(command *cobra.Command, config *recorder.Config) {
	f.command = command
	command.Flags().BoolVar(&f.on, "browser", false, "ask Chromium, Electron or Firefox what its allocators hold")
	addTimeFlag(command, &config.SurveyTimeout, "browser-timeout", "how long a browser may take to answer")
}

// sources returns what the flags add to a recorder's sources: one for each family of browsers.
func (f *browserFlags) sources(timeout time.Duration) []func(source.Host) (source.Source, error) {
	if !f.on {
		return nil
	}
	flags := f.command.Flags()
	answersAtOnce := f.command.Name() == "snap" && !flags.Changed("table") && !flags.Changed("format")
	return []func(source.Host) (source.Source, error){
		firefoxSource(timeout),
		func(host source.Host) (source.Source, error) {
			f.chromium = chromium.New(host)
			return f.chromium, nil
		},
		func(source.Host) (source.Source, error) { return &browserWatch{told: answersAtOnce}, nil },
	}
}

// connect gives a browser that is about to be run its channel to us.
func (f *browserFlags) connect(command *supervise.Command) (err error) {
	if f.chromium != nil {
		command.Args, command.Files, err = f.chromium.Launch(command.Args)
	}
	return err
}

// startupTime is how long a browser may be out of reach before that is worth a line.
const startupTime = 3 * time.Second

// browserWatch is a source that adds nothing. It warns when --browser is to no avail,
// so that nobody learns of that only at the end of a long recording.
type browserWatch struct {
	mutex           sync.Mutex
	asked, answered bool
	// problem is the first that a browser had, and since when.
	problem string
	since   time.Time
	told    bool
	// seen is the first process that looked like a browser.
	seen string
}

var browserName = regexp.MustCompile(`(?i)^(chrom(e|ium)|firefox|electron|msedge)`)

func (w *browserWatch) Name() string { return "browser" }

func (w *browserWatch) Forget(model.ProcessInfo) {}

func (w *browserWatch) Collect(_ context.Context, subject source.Subject, _ source.Request) source.Result {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.asked, w.answered = true, w.answered || subject.Earlier.Dialect != model.DialectRanges
	if w.seen == "" && (browserName.MatchString(subject.Proc.Name) || subject.Proc.Type == "zygote") {
		w.seen = subject.Proc.Label()
	}
	at := slices.IndexFunc(subject.Earlier.Problems, func(p model.Problem) bool { return p.Source == chromium.Name || p.Source == aboutmemory.Source })
	switch {
	case at < 0:
	case w.problem == "":
		w.problem, w.since = subject.Proc.Label()+": "+subject.Earlier.Problems[at].Text, time.Now()
	case time.Since(w.since) > startupTime:
		w.tell()
	}
	return source.Result{}
}

func (w *browserWatch) tell() {
	if !w.answered && !w.told {
		w.told = true
		printWarnings([]string{w.problem})
	}
}

func (w *browserWatch) Close() error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.problem == "" && w.asked {
		w.problem, w.told = "--browser found no running Chromium, Electron or Firefox to ask", false
		if w.seen != "" {
			w.problem = w.seen + " was not ready to answer --browser in any dump; let it run for longer"
		}
	}
	if w.problem != "" {
		w.tell()
	}
	return nil
}
