package cli

import (
	"context"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/present/web"
	"github.com/memcensus/memcensus/internal/present/web/viewmodel"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/supervise"
)

// registerViewTarget gives view the flags of record, and returns what runs it on a target.
func registerViewTarget(command *cobra.Command, viewer *viewerFlags) (view func() error, dirs *debugDirs) {
	flags := newMeasureFlags()
	var heap heapProfilerFlags
	addTarget(command, &flags.target)
	flags.output.register(command, "write a target's recording to `FILE` (default: a new file here)")
	addTimeFlag(command, &flags.config.Duration, "duration", "stop recording after this long")
	heap.register(command)
	flags.registerSchedule(command)
	flags.registerProviders(command)
	flags.adb.register(command, suitsAppView)
	return func() error {
		if flags.output.path == "-" {
			return usageError("standard output is for the viewer's address; give -o a file")
		}
		flags.begun = func(recorder *recorder.Recorder, file *outputFile) error {
			return viewer.follow(recorder, file, os.Stdout, "")
		}
		ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGINT, syscall.SIGTERM)
		defer stop()
		if err := recordTarget(command, flags, &heap); err != nil || ctx.Err() != nil {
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
		flags.begun = func(recorder *recorder.Recorder, file *outputFile) error {
			return f.follow(recorder, file, os.Stderr, "memcensus: the viewer is at ")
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
func (f *viewerFlags) follow(recorder *recorder.Recorder, file *outputFile, out *os.File, lead string) error {
	dir := os.TempDir()
	if file.stream == nil {
		dir, _ = filepath.Abs(filepath.Dir(file.path))
	}
	growing := &census.Growing{Title: file.path, Open: file.Open}
	subject := viewmodel.Subject{Source: growing, Live: true, OpenHeap: f.heap.opener(dir)}
	_, err := f.serve(subject, web.RecorderControls(recorder, dir), out, lead)
	return err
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
