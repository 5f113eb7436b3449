package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/source/browser/chromium"
	"github.com/memcensus/memcensus/internal/source/browser/webpage"
)

// pageResult holds the rounds that were finished, also if a later one failed.
type pageResult struct {
	recording *model.Recording // nil if there were none
	reopen    string
	warnings  []string
}

func (f *pageFlags) measurePage(ctx context.Context, address string) (result pageResult, err error) {
	var memory model.Memory
	var sink model.Sink = &memory
	var file *outputFile
	if f.output.path != "" {
		file, err = f.createFile("")
		if err != nil {
			return result, err
		}
		sink = census.NewWriter(file)
	}
	rounds, err := f.visit(ctx, address, f.privacy.filter(sink), &result.warnings)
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
		result.recording, readErr = (&fileRecording{file: file}).readBack()
		err = errors.Join(err, file.finish(), readErr)
		result.reopen = file.reopenCommand()
	}
	return result, err
}

// visit loads the page in a new browser, and measures it into sink.
func (f *pageFlags) visit(ctx context.Context, address string, sink model.Sink, warnings *[]string) (rounds int, err error) {
	browser, err := f.launch.Start(ctx, f.options)
	if err != nil {
		return 0, err
	}
	defer browser.Stop()
	f.step.Store("loading " + secret.Text(address))
	tab, err := webpage.Open(ctx, browser.Session, address, f.options)
	if err != nil {
		return 0, err
	}
	defer func() {
		for _, warning := range slices.Concat(browser.Warnings, tab.Warnings) {
			if !slices.Contains(*warnings, warning) {
				*warnings = append(*warnings, warning)
			}
		}
	}()
	if f.waitFor != "" {
		f.step.Store("waiting for " + f.waitFor)
		if err := tab.WaitFor(ctx, f.waitFor); err != nil {
			return 0, fmt.Errorf("--wait-for failed: %w", err)
		}
	}

	f.target.PIDs, f.config.Detail = []int{browser.PID}, model.Light
	if f.output.path != "" || f.table != "" && f.table != "contexts" {
		f.config.Detail, f.config.Minimize = model.Detailed, f.options.Eager
		f.config.Sources = append(f.config.Sources, chromium.Connected(browser.Conn, browser.PID))
	}
	rec, err := f.newRecorder()
	if err != nil {
		return 0, err
	}
	if err := rec.Begin(sink); err != nil {
		return 0, errors.Join(err, rec.Close())
	}
	for rounds < f.repeat && err == nil {
		f.step.Store(fmt.Sprintf("measuring, round %d of %d", rounds+1, f.repeat))
		if err = f.round(ctx, tab, rec); err == nil {
			rounds++
		}
	}
	return rounds, errors.Join(err, rec.End(model.End{}))
}

func (f *pageFlags) round(ctx context.Context, tab *webpage.Tab, rec *recorder.Recorder) error {
	for _, script := range f.scripts {
		if err := tab.Run(ctx, script); err != nil {
			return fmt.Errorf("the script failed: %w", err)
		}
	}
	select {
	case <-time.After(f.wait):
	case <-ctx.Done():
		return ctx.Err()
	}
	// The processes come first, because a snapshot swells them. The dump is stored once it has the page.
	_, err := rec.Dump(recorder.Request{Detail: f.config.Detail, Complete: func(measured recorder.Result) (err error) {
		procs := map[int]model.ProcessID{}
		for id, proc := range measured.Procs {
			procs[proc.PID] = id
		}
		measured.Dump.WebPage, err = tab.Measure(ctx, procs)
		if err != nil {
			return fmt.Errorf("cannot measure the page: %w", err)
		}
		return nil
	}})
	return err
}
