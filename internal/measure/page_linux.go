package measure

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/analysis/webmemory"
	"github.com/memcensus/memcensus/internal/files"
	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/report"
	"github.com/memcensus/memcensus/internal/source/browser/chromium"
	"github.com/memcensus/memcensus/internal/source/browser/webpage"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/target/headroom"
)

// PageConfig says which web page is measured, and how.
type PageConfig struct {
	Config
	report.Printing
	URL     string
	Launch  webpage.Launch
	Options webpage.Options
	// FitSnapshots lowers Options.MaxSnapshot to what our memory limits, which are the browser's too, have room for.
	FitSnapshots bool
	// WaitFor, unless empty, is an expression that must be true before the first round.
	WaitFor string
	// Each of Repeat rounds runs the Scripts, pauses for Wait, and measures.
	Repeat  int
	Scripts []string
	Wait    time.Duration
	// AsPage prints only what the page itself may know.
	AsPage bool
}

// snapshotCost is the memory that a heap snapshot needs, as a multiple of the heap. The browser takes
// about 13 times a heap of small objects, and we read the snapshot beside it.
const snapshotCost = 32

// Page loads a page in a new browser, measures it in rounds, and prints those that were finished.
func Page(ctx context.Context, config PageConfig) error {
	ctx, stop := console.UntilInterrupted(ctx)
	defer stop()
	if room := headroom.Own(); room > 0 && config.FitSnapshots {
		config.Options.MaxSnapshot = min(config.Options.MaxSnapshot, room/snapshotCost+1)
	}
	p := &pageVisit{PageConfig: config}
	p.step.Store("starting the browser")
	done := console.ProgressFunc(func() string { return p.step.Load().(string) })
	result, err := p.measure(ctx)
	done()
	console.Warn(p.warnings...)
	if result.recording == nil || p.Output.Path == "-" {
		return err
	}
	return errors.Join(p.print(result), err)
}

// pageVisit is the state of one call of Page.
type pageVisit struct {
	PageConfig
	// step is what is being done, for the progress line.
	step     atomic.Value
	warnings []string
}

// pageResult holds the rounds that were finished, also if a later one failed.
type pageResult struct {
	recording *model.Recording // nil if there were none
	reopen    string
}

func (p *pageVisit) measure(ctx context.Context) (result pageResult, err error) {
	var memory model.Memory
	var sink model.Sink = &memory
	var file *files.File
	if p.Output.Path != "" {
		file, err = p.createFile("")
		if err != nil {
			return result, err
		}
		sink = census.NewWriter(file)
	}
	rounds, err := p.visit(ctx, sink)
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	switch {
	case rounds == 0 && file != nil:
		file.Discard()
	case rounds == 0:
	case file == nil:
		result.recording = &memory.Recording
	default:
		var readErr error
		result.recording, readErr = file.Recording()
		err = errors.Join(err, file.Finish(), readErr)
		result.reopen = file.ReopenCommand()
	}
	return result, err
}

// visit loads the page in a new browser, and measures it into sink.
func (p *pageVisit) visit(ctx context.Context, sink model.Sink) (rounds int, err error) {
	browser, err := p.Launch.Start(ctx, p.Options)
	if err != nil {
		return 0, err
	}
	defer browser.Stop()
	p.step.Store("loading " + secret.Text(p.URL))
	tab, err := webpage.Open(ctx, browser.Session, p.URL, p.Options)
	if err != nil {
		return 0, err
	}
	defer func() {
		for _, warning := range slices.Concat(browser.Warnings, tab.Warnings) {
			if !slices.Contains(p.warnings, warning) {
				p.warnings = append(p.warnings, warning)
			}
		}
	}()
	if p.WaitFor != "" {
		p.step.Store("waiting for " + p.WaitFor)
		if err := tab.WaitFor(ctx, p.WaitFor); err != nil {
			return 0, fmt.Errorf("--wait-for failed: %w", err)
		}
	}

	p.Target.PIDs, p.Recorder.Detail = []int{browser.PID}, model.Light
	if p.Output.Path != "" || p.Table != "" && p.Table != "contexts" {
		p.Recorder.Detail, p.Recorder.Minimize = model.Detailed, p.Options.Eager
		p.Recorder.Sources = append(p.Recorder.Sources, chromium.Connected(browser.Conn, browser.PID))
	}
	rec, err := p.begin(sink)
	if err != nil {
		return 0, err
	}
	for rounds < p.Repeat && err == nil {
		p.step.Store(fmt.Sprintf("measuring, round %d of %d", rounds+1, p.Repeat))
		err = p.round(ctx, tab, rec)
		if err == nil {
			rounds++
		}
	}
	return rounds, errors.Join(err, rec.End(model.End{}))
}

func (p *pageVisit) round(ctx context.Context, tab *webpage.Tab, rec *recorder.Recorder) error {
	for _, script := range p.Scripts {
		if err := tab.Run(ctx, script); err != nil {
			return fmt.Errorf("the script failed: %w", err)
		}
	}
	select {
	case <-time.After(p.Wait):
	case <-ctx.Done():
		return ctx.Err()
	}
	// The processes come first, because a snapshot swells them. The dump is stored once it has the page.
	addPage := func(measured recorder.Result) (err error) {
		procs := map[int]model.ProcessID{}
		for id, proc := range measured.Procs {
			procs[proc.PID] = id
		}
		measured.Dump.WebPage, err = tab.Measure(ctx, procs)
		if err != nil {
			return fmt.Errorf("cannot measure the page: %w", err)
		}
		return nil
	}
	_, err := rec.Dump(recorder.Request{Detail: p.Recorder.Detail, Complete: addPage})
	return err
}

func (p *pageVisit) print(result pageResult) error {
	switch {
	case p.AsPage:
		for n := range result.recording.Dumps {
			dump, err := result.recording.Load(n)
			if err != nil {
				return err
			}
			if err := text.WriteJSONLine(os.Stdout, webmemory.AsPage(&dump.WebPage)); err != nil {
				return err
			}
		}
		return nil
	case p.Table != "":
		query := explain.Query{Recording: result.recording, At: explain.AtAll}
		return p.WriteTable(os.Stdout, table.Build(p.Table, query))
	}
	return text.WritePage(os.Stdout, result.recording, console.StyleFor(os.Stdout), result.reopen)
}
