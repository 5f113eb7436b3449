package report

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/memcensus/memcensus/internal/analysis/anonymize"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/program"
	"github.com/memcensus/memcensus/internal/files"
	"github.com/memcensus/memcensus/internal/format/aboutmemory"
	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/format/folded"
	"github.com/memcensus/memcensus/internal/format/perfetto"
	"github.com/memcensus/memcensus/internal/format/pprof"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/present/prose"
	"github.com/memcensus/memcensus/internal/present/web"
	"github.com/memcensus/memcensus/internal/present/web/viewmodel"
)

// The formats of an Export.
const (
	ToHTML       = "html"
	ToClickHouse = "clickhouse"
	ToCensus     = "census"
	ToPerfetto   = "perfetto"
	ToFirefox    = "firefox"
	ToPprof      = "pprof"
	ToFolded     = "folded"
)

// Export says how a file is converted.
type Export struct {
	Format string
	// Output has a URL as its path for ToClickHouse.
	Output files.Output
	Selection
	Privacy   anonymize.Options
	DebugDirs []string
	// WithArguments keeps the arguments and titles of processes.
	WithArguments bool
	// Host, Program and Labels replace the recording's own in ClickHouse.
	Host, Program string
	Labels        []string
}

// Write converts the file at a path. Nothing is replaced on disk unless that succeeds.
func (e *Export) Write(ctx context.Context, path string) error {
	switch e.Format {
	case ToHTML:
		return e.toHTML(path)
	case ToClickHouse:
		return e.toClickHouse(ctx, path)
	}
	return files.WithRecording(path, e.DebugDirs, func(recording *model.Recording, ready func()) error {
		query, err := e.query(e.shared(recording))
		if err != nil {
			return err
		}
		switch e.Format {
		case ToCensus, ToPerfetto:
			err = e.copyWhole(query)
		case ToFirefox:
			err = e.toFirefox(query)
		default:
			err = e.writeStacks(query)
		}
		ready()
		console.Warn(recording.Warnings...)
		return err
	})
}

// shared returns a recording without its processes' arguments, unless those are wanted. A copy as a
// recording keeps them, since it may take the original's place.
func (e *Export) shared(recording *model.Recording) *model.Recording {
	if e.WithArguments || e.Format == ToCensus {
		return recording
	}
	return program.WithoutArguments(recording)
}

func (e *Export) copyWhole(query explain.Query) error {
	return e.Output.Write(func(file *files.File) error {
		if e.Format == ToPerfetto {
			return query.CopyTo(files.Filter(perfetto.NewWriter(file), e.Privacy))
		}
		return query.CopyTo(files.Filter(census.NewWriter(file), e.Privacy))
	})
}

// writeStacks writes one heap's stacks at one moment.
func (e *Export) writeStacks(query explain.Query) error {
	query.JoinsHeaps = true
	heaps, err := query.Heaps(e.Measure)
	if err := errors.Join(err, printStackWarnings(query)); err != nil {
		return err
	}
	if len(heaps) == 0 {
		return errors.New("there are no stacks to export: " + prose.WhyNoStacks(query))
	}
	for _, other := range heaps[1:] {
		console.Notef("exporting the %s heap; for the %s heap add --heap-name %[2]s", heaps[0].Name, other.Name)
	}
	return e.Output.Write(func(file *files.File) error {
		if e.Format == ToPprof {
			return pprof.Write(file, heaps[0].Profiles)
		}
		return folded.Write(file, heaps[0].Profiles, e.Measure.For(heaps[0].Profiles...).Of)
	})
}

// toHTML writes the viewer as one file. Unlike the other formats it takes heap dumps too.
func (e *Export) toHTML(path string) error {
	return files.ViewOptions{DebugDirs: e.DebugDirs}.WithSubject([]string{path}, func(subject viewmodel.Subject) error {
		recording, _ := subject.Source.Recording() // it is fixed
		subject.Source = viewmodel.Fixed(filepath.Base(subject.Source.Name()), e.shared(recording))
		subject.OpenHeap, subject.Shared = nil, true
		var leftOut []string
		err := e.Output.Write(func(file *files.File) (err error) {
			defer console.Progress("preparing the page's views")()
			leftOut, err = web.Export(file, subject)
			return err
		})
		console.Warn(recording.Warnings...)
		if err == nil && len(leftOut) > 0 {
			console.Notef("the page says what it leaves out: %s", strings.Join(leftOut, " "))
		}
		return err
	})
}

// toFirefox writes one dump as about:memory saves it.
func (e *Export) toFirefox(query explain.Query) error {
	dump, err := query.OneDump(func(dump *model.Dump) bool {
		return slices.ContainsFunc(dump.Processes, func(p model.ProcessSample) bool {
			return aboutmemory.HasPlainTrees(&p)
		})
	})
	if err != nil {
		return err
	}
	var filtered model.Memory
	one := model.Recording{
		Info: query.Info, Procs: query.Procs, Dumps: make([]model.Totals, 1),
		Load: func(int) (*model.Dump, error) { return dump, nil },
	}
	if err := one.CopyTo(files.Filter(&filtered, e.Privacy)); err != nil {
		return err
	}
	dump, err = filtered.Recording.Load(0)
	if err != nil {
		return err
	}
	processes := slices.DeleteFunc(aboutmemory.Convert(&filtered.Recording, dump), func(p aboutmemory.Process) bool {
		return query.PID != 0 && p.PID != query.PID
	})
	if len(processes) == 0 {
		return errors.New("that process is not in this dump; pick another with --at")
	}
	return e.Output.Write(func(file *files.File) error {
		// about:memory goes by the name.
		if !strings.HasSuffix(e.Output.Path, ".gz") {
			return aboutmemory.Write(file, processes)
		}
		packed := gzip.NewWriter(file)
		return errors.Join(aboutmemory.Write(packed, processes), packed.Close())
	})
}
