package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/program"
	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/format/folded"
	"github.com/memcensus/memcensus/internal/format/perfetto"
	"github.com/memcensus/memcensus/internal/format/pprof"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/prose"
)

const censusFormat = "census"

type exportFlags struct {
	to            string
	output        outputFlags
	selection     selectionFlags
	privacy       privacyFlags
	dirs          debugDirs
	store         storeFlags
	withArguments bool
}

// exporter checks that a recording can be exported, and returns what writes it.
// Nothing is replaced on disk until that has succeeded.
type exporter func(f *exportFlags, query explain.Query) (write func(*outputFile) error, err error)

var exporters = []struct {
	name    string
	prepare exporter
}{
	{censusFormat, exportWhole(func(file *outputFile) model.Sink { return census.NewWriter(file) })},
	{"perfetto", exportWhole(func(file *outputFile) model.Sink { return perfetto.NewWriter(file) })},
	{"firefox", exportFirefox},
	{"pprof", exportStacks(func(w io.Writer, heap calltree.Heap, _ calltree.Measure) error { return pprof.Write(w, heap.Profiles) })},
	{"folded", exportStacks(func(w io.Writer, heap calltree.Heap, m calltree.Measure) error {
		return folded.Write(w, heap.Profiles, m.Of)
	})},
}

func exportCommand() *cobra.Command {
	var flags exportFlags
	names := []string{htmlFormat, clickhouseFormat}
	for _, e := range exporters {
		names = append(names, e.name)
	}
	command := &cobra.Command{
		Use:     "export FILE --to FORMAT -o OUT",
		GroupID: groupRead,
		Short:   "Convert a file for other tools, or for sharing",
		Long: `Convert a file. The formats:

  html        the viewer in one file, which works offline; also of a heap dump
  census      the whole recording again: anonymized, or with symbols added
  perfetto    the whole recording as a trace: dumps, counters, events, heap profiles
  firefox     one dump, for Firefox's about:memory; gzipped if OUT ends in .gz
  pprof       one heap's stacks at one moment, for go tool pprof
  folded      the same as lines of text, for flame graphs
  clickhouse  dumps, ledgers and stacks for 'memcensus fleet'; OUT is the URL

Without --to, an OUT that ends in .html, .census, .pftrace, .pprof or .folded
gives the format.

All formats but census are for sharing: they name each process's program and its
script, and no further arguments. Values that look secret are masked in all.`,
		Example: `  memcensus export app.census --to html -o report.html
  memcensus export app.census --to census --anonymize -o public.census
  memcensus export app.census --to pprof --at last -o leaks.pb.gz
  memcensus export app.census --to folded -o - | flamegraph.pl > heap.svg`,
		Args: oneFile,
		RunE: func(command *cobra.Command, args []string) error {
			if err := flags.settleFormat(names); err != nil {
				return err
			}
			if flags.to == clickhouseFormat {
				return flags.exportClickHouse(command.Context(), args[0])
			}
			return flags.export(args[0])
		},
	}
	addFlag(command, &flags.to, oneOf("export format", names), flagSpec{"to", "FORMAT", "", alternatives(names), names})
	flags.output.register(command, "write to `OUT`; - is standard output")
	flags.selection.register(command)
	addArgumentsFlag(command, &flags.withArguments, "keep the arguments and titles of processes; secrets stay masked")
	flags.privacy.register(command)
	flags.dirs.register(command)
	flags.store.register(command)
	return command
}

var formatOfExtension = map[string]string{
	".html": htmlFormat, ".census": censusFormat, ".pftrace": "perfetto", ".pprof": "pprof", ".folded": "folded",
}

// settleFormat takes a missing --to from the output's name.
func (f *exportFlags) settleFormat(names []string) error {
	f.to = cmp.Or(f.to, formatOfExtension[strings.ToLower(filepath.Ext(f.output.path))])
	switch {
	case f.to == "":
		return usageError("give a format and a file, as in `--to html -o report.html`; the formats are %s", alternatives(names))
	case f.output.path == "":
		return usageError("say where it goes with -o OUT; - is standard output")
	}
	return nil
}

func (f *exportFlags) export(path string) error {
	if err := f.privacy.check(); err != nil {
		return err
	}
	if from, err := os.Stat(path); err == nil {
		if to, err := os.Stat(f.output.path); err == nil && os.SameFile(from, to) {
			return usageError("%s is the input; give -o another name", f.output.path)
		}
	}
	if f.to == htmlFormat {
		return f.exportHTML(path)
	}
	return withRecording(path, f.dirs, func(recording *model.Recording, ready func()) error {
		query, err := f.selection.query(f.shared(recording))
		if err != nil {
			return err
		}
		for _, e := range exporters {
			if e.name == f.to {
				err = f.write(e.prepare, query)
			}
		}
		ready()
		printWarnings(recording.Warnings)
		return err
	})
}

// shared leaves out the arguments. A copy as a recording keeps them, since it may take the original's place.
func (f *exportFlags) shared(recording *model.Recording) *model.Recording {
	if f.withArguments || f.to == censusFormat {
		return recording
	}
	return program.WithoutArguments(recording)
}

func (f *exportFlags) write(prepare exporter, query explain.Query) error {
	write, err := prepare(f, query)
	if err != nil {
		return err
	}
	file, err := f.output.create()
	if err != nil {
		return err
	}
	if err = errors.Join(write(file), writeError(file.path, file.Close())); err != nil {
		file.Discard()
		return err
	}
	return file.keep()
}

func exportWhole(newSink func(*outputFile) model.Sink) exporter {
	return func(f *exportFlags, query explain.Query) (func(*outputFile) error, error) {
		if query.At != explain.AtPeak || query.PID != 0 || query.Heap != "" {
			return nil, usageError("--to %s copies the whole recording; leave out --at, --pid and --heap-name", f.to)
		}
		return func(file *outputFile) error { return query.CopyTo(f.privacy.filter(newSink(file))) }, nil
	}
}

func exportStacks(write func(io.Writer, calltree.Heap, calltree.Measure) error) exporter {
	return func(f *exportFlags, query explain.Query) (func(*outputFile) error, error) {
		if query.At == explain.AtAll {
			return nil, usageError("--to %s holds one moment; use --at peak, first, last or a dump's number", f.to)
		}
		if f.privacy.Anonymize || f.privacy.StripPaths {
			return nil, usageError("filter the recording first with --to census, then export that to %s", f.to)
		}
		heaps, err := query.Heaps(f.selection.measure)
		if err = errors.Join(err, printStackWarnings(query)); err != nil {
			return nil, err
		}
		if len(heaps) == 0 {
			return nil, errors.New("there are no stacks to export: " + prose.WhyNoStacks(query))
		}
		for _, other := range heaps[1:] {
			complain(fmt.Errorf("exporting the %s heap; for the %s heap add --heap-name %[2]s", heaps[0].Name, other.Name))
		}
		return func(file *outputFile) error { return write(file, heaps[0], f.selection.measure) }, nil
	}
}
