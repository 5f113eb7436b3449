package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/program"
	"github.com/memcensus/memcensus/internal/files"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/store/clickhouse"
	"github.com/memcensus/memcensus/internal/units"
)

// toClickHouse stores the dumps of a recording that ClickHouse lacks.
func (e *Export) toClickHouse(ctx context.Context, path string) error {
	client, err := clickhouse.NewClient(e.Output.Path)
	if err != nil {
		return console.UsageError{Err: err}
	}
	return files.WithRecording(path, e.DebugDirs, func(recording *model.Recording, ready func()) error {
		info := &recording.Info
		host, id := cmp.Or(e.Host, info.Host), cmp.Or(e.Program, programOf(recording))
		name := cmp.Or(e.Program, e.label(recording))
		switch {
		case info.Start.IsZero():
			return errors.New(path + " does not say when it was made, so it has no place on a fleet's timeline")
		case host == "" || name == "":
			return console.Usagef("%s does not name its host and its program; add --host NAME and --program NAME", path)
		}
		for _, label := range e.Labels {
			name := label[:strings.Index(label, "=")+1]
			isReplaced := func(old string) bool { return strings.HasPrefix(old, name) }
			info.Labels = append(slices.DeleteFunc(info.Labels, isReplaced), label)
		}
		slices.Sort(info.Labels)
		sender, err := clickhouse.NewSender(ctx, client, host, info.Start)
		if err == nil {
			err = sender.Add(ctx, id, name, recording)
		}
		if err == nil {
			err = sender.Flush(ctx)
		}
		ready()
		if err != nil {
			return fmt.Errorf("%w (run this again to send the rest; nothing is stored twice)", err)
		}
		console.Warn(recording.Warnings...)
		console.Notef("stored %s of %s on %s", units.Plural(sender.Sent, "new dump"), name, host)
		return nil
	})
}

// label returns the name of a recording's program, as `serve` would give it.
func (e *Export) label(recording *model.Recording) string {
	switch info, name := &recording.Info, programOf(recording); {
	case len(info.Command) > 0:
		return program.Label(&model.ProcessInfo{Name: name, Args: info.Command}, e.WithArguments)
	case name != info.Target:
		return program.Label(recording.Proc(1), e.WithArguments)
	}
	return e.shared(recording).Info.Target
}

// programOf returns the name that `serve` gave a recording, or else that of its first process.
func programOf(recording *model.Recording) string {
	switch info := &recording.Info; {
	case len(info.Command) > 0:
		return filepath.Base(info.Command[0])
	case strings.Trim(info.Target, "0123456789 ") == "" || strings.HasPrefix(info.Target, "--"):
		return recording.Proc(1).Name
	}
	return recording.Info.Target
}
