package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/web"
	"github.com/memcensus/memcensus/internal/supervise"
	"github.com/memcensus/memcensus/internal/table/screen"
)

// registerViewTarget gives view the flags of record, and returns what runs it on a target.
func registerViewTarget(command *cobra.Command, viewer *viewerFlags) (view func() error, dirs *debugDirs) {
	flags := newMeasureFlags()
	var duration time.Duration
	var heap heapProfilerFlags
	addTarget(command, &flags.config.Target)
	flags.output.register(command, "write a target's recording to `FILE` (default: a new file here)")
	addTimeFlag(command, &duration, "duration", "stop recording after this long")
	heap.register(command)
	flags.registerSchedule(command)
	flags.registerProviders(command)
	return func() error {
		if flags.output.path == "-" {
			return usageError("standard output is for the viewer's address; give -o a file")
		}
		if err := heap.apply(command, &flags.config); err != nil {
			return err
		}
		flags.begun = func(recording *fileRecording) error { return viewer.follow(recording, os.Stdout, "") }
		ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGINT, syscall.SIGTERM)
		defer stop()
		if err := record(ctx, flags, duration); err != nil || ctx.Err() != nil {
			return err
		}
		waitForInterrupt(ctx, lingering)
		return nil
	}, &heap.dirs
}

const lingering = "The recording has ended. Ctrl-C stops the viewer."

// runViewFlags are --view and its settings.
type runViewFlags struct {
	viewerFlags
	on bool
}

func (f *runViewFlags) register(command *cobra.Command) {
	command.Flags().BoolVar(&f.on, "view", false, "follow in the browser, and keep the viewer up until Ctrl-C")
	f.viewerFlags.register(command)
}

func (f *runViewFlags) apply(flags *measureFlags) error {
	if f.on {
		flags.begun = func(recording *fileRecording) error {
			return f.follow(recording, os.Stderr, "memcensus: the viewer is at ")
		}
	} else if f.viewerFlags != (viewerFlags{}) {
		return usageError("--port, --no-open and --strings are settings of the viewer; add --view")
	}
	return nil
}

// linger keeps the viewer up after the command's end, unless the whole job was told to go.
func (f *runViewFlags) linger(outcome supervise.Outcome) {
	if status := outcome.Status; f.on && (!status.Signaled() || status.Signal() != syscall.SIGTERM && status.Signal() != syscall.SIGHUP) {
		waitForInterrupt(context.Background(), lingering)
	}
}

// follow serves a recording from now until the program ends.
func (f *viewerFlags) follow(recording *fileRecording, out *os.File, lead string) error {
	dir := os.TempDir()
	if recording.file.stream == nil {
		dir, _ = filepath.Abs(filepath.Dir(recording.file.path))
	}
	growing, err := newGrowingFile(recording.file)
	if err != nil {
		return err
	}
	subject := screen.Subject{Source: growing, Live: true, OpenHeap: f.heap.opener(dir)}
	_, err = f.serve(subject, web.RecorderControls(recording.Recorder, dir), out, lead)
	return err
}

// growingFile reads a recording back while it is written, so the viewer shows just what the file will.
type growingFile struct {
	path     string
	isStream bool

	mutex    sync.Mutex
	file     *os.File
	last     *model.Recording
	size     int64
	nextRead time.Time
}

// newGrowingFile opens the file a second time, since --keep closes the writer's when it replaces it.
func newGrowingFile(output *outputFile) (*growingFile, error) {
	file, err := os.Open(fmt.Sprintf("/proc/self/fd/%d", output.Fd()))
	return &growingFile{path: output.path, isStream: output.stream != nil, file: file}, err
}

func (g *growingFile) Name() string { return g.path }

// stat moves on to the file that has replaced this one. Answers that are under way
// still read the old one, so it is left to the collector.
func (g *growingFile) stat() (os.FileInfo, error) {
	info, err := g.file.Stat()
	if err != nil || g.isStream || info.Sys().(*syscall.Stat_t).Nlink > 0 {
		return info, err
	}
	if next, err := os.Open(g.path); err == nil {
		g.file, g.size = next, 0
	}
	return g.file.Stat()
}

func (g *growingFile) Recording() (*model.Recording, error) {
	// An unfinished file has no index, so reading gets dearer as it grows, and is done less often.
	const restsPerRead = 30
	g.mutex.Lock()
	defer g.mutex.Unlock()
	info, err := g.stat()
	if err != nil || g.last != nil && (info.Size() == g.size || time.Now().Before(g.nextRead)) {
		return g.last, err
	}
	began := time.Now()
	recording, err := census.Read(g.file, info.Size())
	if err != nil {
		return nil, err
	}
	recording.Warnings = nil // they say that it is unfinished
	g.last, g.size, g.nextRead = recording, info.Size(), time.Now().Add(restsPerRead*time.Since(began))
	return recording, nil
}

// launch starts a browser as an orphan in a session of its own, so that it outlives Ctrl-C and
// is never taken for a part of the command that `run` records.
func launch(words ...string) {
	// Browsers refuse to run as root, or would leave root's files in a user's profile.
	if os.Getenv("DISPLAY") == "" && os.Getenv("WAYLAND_DISPLAY") == "" || os.Geteuid() == 0 {
		return
	}
	shell := exec.Command("/bin/sh", append([]string{"-c", `"$@" &`, "sh"}, words...)...)
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	_ = shell.Run() // the address has been printed
}
