package measure

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/anonymize"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/api"
	"github.com/memcensus/memcensus/internal/files"
	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/present/web"
	"github.com/memcensus/memcensus/internal/present/web/viewmodel"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/report"
	"github.com/memcensus/memcensus/internal/store/durable"
	"github.com/memcensus/memcensus/internal/units"
)

// Config holds the settings that all commands that measure share.
type Config struct {
	Target   Target
	Recorder recorder.Config
	// Output is the recording's file. Without a path, Run and Record name a new one.
	Output  files.Output
	Privacy anonymize.Options
	// Quiet keeps the answer from being printed.
	Quiet bool
	// Viewer, unless nil, follows the recording, and stays up after its end until Ctrl-C.
	Viewer *report.Viewer

	// answerWarns is true if the answer is printed at once, and has a browser's problem itself.
	answerWarns bool
}

// filter wraps a sink in the privacy filter and the warning about browsers, if they are asked for.
func (c *Config) filter(sink model.Sink) model.Sink {
	sink = files.Filter(sink, c.Privacy)
	if c.Recorder.Options.Browser {
		sink = &browserWarning{Sink: sink, procs: map[model.ProcessID]model.ProcessInfo{}, warned: c.answerWarns}
	}
	return sink
}

func (c *Config) newRecorder() (*recorder.Recorder, error) {
	c.Recorder.Anonymize = c.Privacy.Anonymize
	return NewRecorder(c.Target, c.Recorder)
}

// begin returns a recorder that has begun to write to a sink, through the filters.
func (c *Config) begin(sink model.Sink) (*recorder.Recorder, error) {
	rec, err := c.newRecorder()
	if err != nil {
		return nil, err
	}
	if err := rec.Begin(c.filter(sink)); err != nil {
		return nil, errors.Join(err, rec.Close())
	}
	return rec, nil
}

// fileRecording is a recorder that writes to a file.
type fileRecording struct {
	*recorder.Recorder
	file     *files.File
	heapDump keptHeapDump
	symbols  *files.Symbols
	// symbolsDue is when downloads are given up. It is set once the first is waited for.
	symbolsDue time.Time
	// failure is the first error in writing; it has been reported.
	failure error
	// isWaiting is true while the disk is full, which has been reported too.
	isWaiting atomic.Bool
}

// beginFile starts a recording. Unless the configuration names the file, it is named after subject.
func (c *Config) beginFile(subject string) (*fileRecording, error) {
	symbols := c.openSymbols()
	rec, err := c.newRecorder()
	if err != nil {
		return nil, err
	}
	file, err := c.createFile(subject)
	if err != nil {
		return nil, errors.Join(err, rec.Close())
	}
	r := &fileRecording{Recorder: rec, file: file, symbols: symbols}
	var writer *census.Writer
	if c.Recorder.Keep > 0 {
		writer = census.NewRollingWriter(file, c.Recorder.Keep)
	} else {
		writer = census.NewWriter(file)
	}
	sink := c.filter(writer)
	if c.Recorder.HeapDumpDir != "" {
		r.heapDump.Sink, r.heapDump.quiet = sink, c.Quiet
		r.heapDump.announces = c.Target.App != ""
		sink = &r.heapDump
	}
	err = rec.Begin(sink)
	writer.WaitForRoom(r.noteRoom)
	if err == nil && c.Viewer != nil {
		err = r.follow(c.Viewer, c.Target.Launched)
	}
	if err != nil {
		r.discard()
		return nil, err
	}
	return r, nil
}

var unsafeInName = regexp.MustCompile(`[^\w.+]+`)

// createFile makes the file of a recording. It gets a backup, since a recording cannot be made again.
func (c *Config) createFile(subject string) (file *files.File, err error) {
	outputs := []files.Output{c.Output}
	if c.Output.Path == "" {
		subject = strings.Trim(unsafeInName.ReplaceAllString(secret.Line(subject), "-"), "-.")
		name := fmt.Sprintf("%.32s-%s-%d.census", subject, time.Now().Format("20060102-150405"), os.Getpid())
		outputs = []files.Output{{Path: name}, {Path: filepath.Join(os.TempDir(), name)}}
	}
	for _, output := range outputs {
		file, err = output.Create()
		if err == nil {
			break
		}
	}
	if err == nil && !file.IsStream() {
		file.Quiet = c.Quiet
		file.BackUp()
	}
	return file, err
}

// viewerStays is said when a recording that the viewer follows is over.
const viewerStays = "The recording has ended. Ctrl-C stops the viewer."

// follow serves the recording in the viewer from now until memcensus ends.
func (r *fileRecording) follow(viewer *report.Viewer, isLaunched bool) error {
	out, lead := os.Stdout, ""
	if isLaunched { // standard output belongs to the command
		out, lead = os.Stderr, "memcensus: the viewer is at "
	}
	dir := os.TempDir()
	if !r.file.IsStream() {
		dir, _ = filepath.Abs(filepath.Dir(r.file.Name))
	}
	growing := &namedSource{Growing: &census.Growing{Title: r.file.Name, Open: r.file.Open}, symbols: r.symbols}
	subject := viewmodel.Subject{Source: growing, Live: true, OpenHeap: viewer.Heap.Opener(dir)}
	controls := web.RecorderControls{Recorder: r.Recorder, HeapDumpDir: func() string { return durable.FolderFor(dir) }}
	_, err := viewer.Serve(subject, controls, out, lead)
	return err
}

func (r *fileRecording) discard() {
	_ = r.Close()
	r.symbols.Close()
	r.file.Discard()
}

// serveControl answers `memcensus ctl` until the function that it returns is called.
func (r *fileRecording) serveControl() (stop func()) {
	server, err := api.Serve(r.Recorder, servedFile{r.file})
	if err != nil {
		console.Warn(err.Error())
		return func() {}
	}
	return server.Close
}

// servedFile is the api.File of a recording.
type servedFile struct{ *files.File }

func (f servedFile) Path() string {
	path := f.Name
	if !f.IsStream() {
		path = f.File.Path()
	}
	path, _ = filepath.Abs(path)
	return path
}

// finish ends the recording, and leaves it and its heap dump under names that exist.
func (r *fileRecording) finish(outcome model.End) {
	r.fail(r.Finish(outcome))
	r.fail(r.file.Finish())
	if r.heapDump.stop != nil {
		r.heapDump.stop()
	}
}

// fail reports the first failure to write, when it happens.
func (r *fileRecording) fail(err error) {
	if err != nil && r.failure == nil {
		r.failure = err
		if !r.isWaiting.Load() {
			console.Notef("%v (what was recorded so far is kept)", err)
		}
	}
}

// noteRoom reports that the disk is full, or no longer is.
func (r *fileRecording) noteRoom(full error) {
	r.isWaiting.Store(full != nil)
	if full != nil {
		console.Notef("%v (what was recorded so far is kept; up to %s more are written if there is room before the end)",
			full, units.Bytes(census.MaxBacklog))
	} else {
		console.Notef("there is room for %s again, and nothing was lost", r.file.Name)
	}
}

// printAnswer prints on standard error what the finished file holds.
func (r *fileRecording) printAnswer() error {
	recording, err := r.named()
	if err != nil {
		return err
	}
	query := explain.Query{Recording: recording, At: explain.AtPeak}
	return report.PrintAnswer(os.Stderr, query, r.file.ReopenCommand(), func() {})
}
