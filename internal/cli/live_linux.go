package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/api"
	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/all"
	"github.com/memcensus/memcensus/internal/source/platform/linux"
	"github.com/memcensus/memcensus/internal/units"
)

func liveCommands() []*cobra.Command {
	return []*cobra.Command{runCommand(), recordCommand(), snapCommand(), topCommand(), pageCommand(), serveCommand(), ctlCommand(), doctorCommand()}
}

// measureFlags are the flags of every command that measures.
type measureFlags struct {
	config       recorder.Config
	target       linux.Selection
	adb          adbFlags
	output       outputFlags
	privacy      privacyFlags
	unattended   unattendedFlags
	browserWatch browserWatch
	quiet        bool
	// begun, if set, is called once the file has its header. Its error discards the recording.
	begun func(*recorder.Recorder, *outputFile) error
}

func newMeasureFlags() *measureFlags { return &measureFlags{config: recorder.DefaultConfig()} }

// registerSchedule adds the flags of the commands that record over time.
func (f *measureFlags) registerSchedule(command *cobra.Command) {
	command.Flags().BoolVarP(&f.quiet, "quiet", "q", false, "do not print the answer")
	flagsUnder("Dumps", command, f.registerDumps)
}

func (f *measureFlags) registerDumps(command *cobra.Command) {
	addTimeFlag(command, &f.config.DumpInterval, "interval", "time between dumps")
	addTimeFlag(command, &f.config.PollInterval, "poll", "time between looks at the cheap counters")
	addDetailFlag(command, &f.config.Detail, "the most that a dump measures")
	addTimeFlag(command, &f.config.DetailPeriod, "detail-interval", "time between dumps of that detail, which hold the heap profiles")
	addFlag(command, &f.config.CPUShare, parsePercent, flagSpec{
		name: "max-cost", placeholder: "PERCENT", initial: fmt.Sprintf("%g%%", 100*pace.DefaultShare),
		usage: "the part of a core that deep reads may take",
	})
	command.Flags().BoolVar(&f.target.ResetPeak, "reset-peak", false, "make peak_rss exact; the program's parent then sees a lower peak")
	f.unattended.register(command, &f.config)
}

// registerProviders adds the flags that say how providers are asked.
func (f *measureFlags) registerProviders(command *cobra.Command) {
	flagsUnder("Browsers and SDK clients", command, f.registerAsking)
	flagsUnder("Privacy", command, f.privacy.register)
}

func (f *measureFlags) registerAsking(command *cobra.Command) {
	command.Flags().BoolVar(&f.config.Options.Browser, "browser", false, "ask Chromium, Electron or Firefox what its allocators hold")
	addTimeFlag(command, &f.config.Options.BrowserTimeout, "browser-timeout", "how long a browser may take to answer")
	command.Flags().BoolVar(&f.config.Minimize, "minimize", false, "ask SDK clients and browsers to collect garbage and trim first")
	addTimeFlag(command, &f.config.ProcessTimeout, "timeout", "how long a process may take to answer")
	addTimeFlag(command, &f.config.ProviderTimeout, "provider-timeout", "how long one provider may take")
	addFlag(command, &f.config.Concurrency, parsePositive, flagSpec{
		name: "concurrency", placeholder: "N", initial: strconv.Itoa(f.config.Concurrency), usage: "how many processes are asked at once",
	})
}

func parsePercent(text string) (float64, error) {
	percent, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(text, "%")), 64)
	if err != nil || !(percent > 0 && percent <= 100) {
		return 0, fmt.Errorf("%q is not a percentage above 0 and up to 100", text)
	}
	return percent / 100, nil
}

func (f *measureFlags) newRecorder() (*recorder.Recorder, error) {
	if err := f.privacy.check(); err != nil {
		return nil, err
	}
	f.config.Info.Version, f.config.Anonymize = version(), f.privacy.Anonymize
	if f.adb.app != "" {
		return f.newAppRecorder()
	}
	f.config.Platform = func(start time.Time) (source.Platform, error) { return linux.NewGroup(f.target, start) }
	f.config.Sources, f.config.Announce = slices.Concat(f.config.Sources, all.Sources), api.Announce
	return recorder.New(f.config)
}

// filter returns a sink with what the flags put before it.
func (f *measureFlags) filter(sink model.Sink) model.Sink {
	sink = f.privacy.filter(sink)
	if !f.config.Options.Browser {
		return sink
	}
	f.browserWatch.Sink = sink
	return &f.browserWatch
}

// fileRecording is a recorder that writes to a file.
type fileRecording struct {
	*recorder.Recorder
	file      *outputFile
	heapDumps keptHeapDumps
	// failure is the first error in writing; it has been reported.
	failure error
	// isWaiting is true while the disk is full, which has been reported too.
	isWaiting atomic.Bool
}

// beginFile starts a recording. Without -o, the file is named after subject.
func (f *measureFlags) beginFile(subject string) (*fileRecording, error) {
	if err := f.unattended.apply(&f.config, f.output.path, f.adb.app != ""); err != nil {
		return nil, err
	}
	rec, err := f.newRecorder()
	if err != nil {
		return nil, err
	}
	file, err := f.createFile(subject)
	if err != nil {
		return nil, errors.Join(err, rec.Close())
	}
	r := &fileRecording{Recorder: rec, file: file}
	writer := f.unattended.newWriter(file)
	sink := f.filter(writer)
	if f.unattended.heapDump {
		r.heapDumps.Sink, r.heapDumps.quiet = sink, f.quiet
		sink = &r.heapDumps
	}
	err = rec.Begin(sink)
	writer.WaitForRoom(r.noteRoom)
	if err == nil && f.begun != nil {
		err = f.begun(rec, file)
	}
	if err != nil {
		r.discard()
		return nil, err
	}
	return r, nil
}

var unsafeInName = regexp.MustCompile(`[^\w.+]+`)

// createFile makes the file of a recording, which may take long and cannot be made again.
func (f *measureFlags) createFile(subject string) (*outputFile, error) {
	file, err := f.chooseFile(subject)
	if err == nil && file.stream == nil {
		file.quiet = f.quiet
		file.BackUp()
	}
	return file, err
}

func (f *measureFlags) chooseFile(subject string) (file *outputFile, err error) {
	if f.output.path != "" {
		return f.output.create()
	}
	subject = strings.Trim(unsafeInName.ReplaceAllString(secret.Line(subject), "-"), "-.")
	name := fmt.Sprintf("%.32s-%s-%d.census", subject, time.Now().Format("20060102-150405"), os.Getpid())
	for _, dir := range []string{".", os.TempDir()} {
		file, err = (&outputFlags{path: filepath.Join(dir, name)}).create()
		if err == nil {
			break
		}
	}
	return file, err
}

func (r *fileRecording) discard() {
	_ = r.Close()
	r.file.Discard()
}

// serve answers `memcensus ctl` until the function that it returns is called.
func (r *fileRecording) serve() (stop func()) { return serveControl(r.Recorder, r.file) }

func serveControl(rec *recorder.Recorder, file *outputFile) (stop func()) {
	server, err := api.Serve(rec, servedFile{file})
	if err != nil {
		printWarnings([]string{err.Error()})
		return func() {}
	}
	return server.Close
}

// servedFile is the api.File of a recording.
type servedFile struct{ *outputFile }

func (f servedFile) Path() string {
	path := f.path
	if f.stream == nil {
		path = f.File.Path()
	}
	path, _ = filepath.Abs(path)
	return path
}

// finish ends the recording, and leaves it and its heap dumps under names that exist.
func (r *fileRecording) finish(outcome model.End) {
	r.fail(r.Finish(outcome))
	r.fail(r.file.finish())
	r.heapDumps.finish()
}

func (r *fileRecording) run(ctx context.Context) { r.Run(ctx, r.fail) }

// fail reports the first failure to write, when it happens.
func (r *fileRecording) fail(err error) {
	if err != nil && r.failure == nil {
		r.failure = err
		if !r.isWaiting.Load() {
			complain(fmt.Errorf("%w (what was recorded so far is kept)", err))
		}
	}
}

// noteRoom reports that the disk is full, or no longer is.
func (r *fileRecording) noteRoom(full error) {
	r.isWaiting.Store(full != nil)
	if full != nil {
		complain(fmt.Errorf("%w (what was recorded so far is kept; up to %s more are written if there is room before the end)", full, units.Bytes(census.MaxBacklog)))
	} else {
		complain(fmt.Errorf("there is room for %s again, and nothing was lost", r.file.path))
	}
}

func (r *fileRecording) readBack() (*model.Recording, error) {
	return census.Read(r.file, r.file.Size())
}

// printAnswer prints what the finished file holds.
func (r *fileRecording) printAnswer(out *os.File) error {
	recording, err := r.readBack()
	if err != nil {
		return err
	}
	return printAnswer(out, explain.Query{Recording: recording, At: explain.AtPeak}, r.file.reopenCommand(), func() {})
}
