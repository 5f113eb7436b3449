package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/report"
)

var exportFormats = []string{
	report.ToHTML, report.ToClickHouse, report.ToCensus, report.ToPerfetto,
	report.ToFirefox, report.ToPprof, report.ToFolded,
}

var formatOfExtension = map[string]string{
	".html": report.ToHTML, ".census": report.ToCensus, ".pftrace": report.ToPerfetto,
	".pprof": report.ToPprof, ".folded": report.ToFolded,
}

func exportCommand() *cobra.Command {
	var e report.Export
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
			e.Format = cmp.Or(e.Format, formatOfExtension[strings.ToLower(filepath.Ext(e.Output.Path))])
			if err := checkExport(&e, args[0]); err != nil {
				return console.UsageError{Err: err}
			}
			return e.Write(command.Context(), args[0])
		},
	}
	flags := command.Flags()
	addChoiceFlag(command, &e.Format, "export format", "to FORMAT", "%s", exportFormats...)
	addOutputFlags(command, &e.Output, "write to `OUT`; - is standard output")
	addSelectionFlags(command, &e.Selection)
	flags.BoolVar(&e.WithArguments, argumentsFlag, false,
		"keep the arguments and titles of processes; secrets stay masked")
	addPrivacyFlags(command, &e.Privacy)
	addDebugDirFlag(command, &e.DebugDirs)
	flags.StringVar(&e.Host, "host", "", "for ClickHouse, store it under this host's `NAME` in place of its own")
	flags.StringVar(&e.Program, "program", "", "and under this program's `NAME`")
	addLabelFlag(command, &e.Labels, "and with the label `NAME=VALUE` (may be repeated)")
	return command
}

// checkExport refuses the flags that a format cannot follow.
func checkExport(e *report.Export, input string) error {
	is := func(formats ...string) bool { return slices.Contains(formats, e.Format) }
	from, _ := os.Stat(input)
	to, _ := os.Stat(e.Output.Path)
	isPart := e.At != explain.AtPeak || e.PID != 0 || e.Heap != ""
	switch {
	case e.Format == "":
		formats := alternatives(exportFormats)
		return fmt.Errorf("give a format and a file, as in `--to html -o report.html`; the formats are %s", formats)
	case e.Output.Path == "":
		return errors.New("say where it goes with -o OUT; - is standard output")
	case os.SameFile(from, to):
		return fmt.Errorf("%s is the input; give -o another name", e.Output.Path)
	case is(report.ToFirefox, report.ToPprof, report.ToFolded) && e.At == explain.AtAll:
		return fmt.Errorf("--to %s holds one moment; use --at peak, first, last or a dump's number", e.Format)
	case !is(report.ToCensus, report.ToPerfetto, report.ToFirefox) && (e.Privacy.Anonymize || e.Privacy.StripPaths):
		return fmt.Errorf("filter the recording first with --to census, then export that to %s", e.Format)
	case is(report.ToCensus, report.ToPerfetto) && isPart:
		return fmt.Errorf("--to %s copies the whole recording; leave out --at, --pid and --heap-name", e.Format)
	case !is(report.ToPprof, report.ToFolded) && !e.Frames.IsAll():
		return fmt.Errorf("--to %s keeps every frame; --frames is for pprof and folded", e.Format)
	case is(report.ToHTML) && (isPart || e.Reported.IsKnown()):
		return errors.New("--to html holds the whole recording; leave out --at, --pid, --heap-name and --reported")
	}
	return nil
}
