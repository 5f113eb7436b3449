package cli

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/analysis/anonymize"
	"github.com/memcensus/memcensus/internal/analysis/budget"
	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/files"
	"github.com/memcensus/memcensus/internal/format/hprof"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/report"
	"github.com/memcensus/memcensus/internal/units"
)

// This file has the flags that several commands share.

func addPIDFlag[T int | int32](command *cobra.Command, pid *T) {
	addFlag(command, pid, parsePositive, "pid PID", "only this process")
}

func addLimitFlag(command *cobra.Command, limit *int) {
	addFlag(command, limit, parsePositive, "limit N", "print at most N rows")
}

func addFormatFlag(command *cobra.Command, format *text.Format) {
	addChoiceFlag(command, format, "format", "format FORMAT=text", "%s", "text", "json", "csv")
}

func addTableFlag(command *cobra.Command, name *string, tables []string) {
	addChoiceFlag(command, name, "table", "table NAME", "print one table in place of the answer", tables...)
}

func addPrintingFlags(command *cobra.Command, printing *report.Printing, tables []string) {
	addTableFlag(command, &printing.Table, tables)
	addFormatFlag(command, &printing.Format)
	addLimitFlag(command, &printing.Limit)
}

func addMomentFlag(command *cobra.Command, at *explain.At, name, usage string) {
	usage += ": peak, first, last, a dump's number, a time such as 12.5s, or mark:NAME"
	addFlag(command, at, explain.ParseAt, name+" MOMENT", usage, "peak", "first", "last")
}

func addSelectionFlags(command *cobra.Command, s *report.Selection) {
	addFlag(command, &s.At, explain.ParseAt, "at MOMENT=peak",
		"peak, first, last, all, a dump's number, a time such as 12.5s, or mark:NAME", "peak", "first", "last", "all")
	addPIDFlag(command, &s.PID)
	command.Flags().StringVar(&s.Heap, "heap-name", "",
		"only the stacks of the heap `NAME`, such as malloc, mmap or go")
	addFramesFlag(command, &s.Frames)
	addFlag(command, &s.Reported, explain.ParseReported, "reported TIMES",
		"only the stacks that providers reported 0, 1 or 2 times", "0", "1", "2")
	var names []string
	for _, measure := range calltree.Measures {
		names = append(names, measure.Name)
	}
	addFlag(command, &s.Measure, calltree.ParseMeasure, "value COLUMN",
		"weigh stacks by "+alternatives(names)+" (default live_bytes, and resident_bytes for mmap)", names...)
}

func addFramesFlag(command *cobra.Command, frames *calltree.Frames) {
	addChoiceFlag(command, frames, "kind of frames", "frames KIND",
		"of stacks, show all frames, the managed ones (Python, Java, JavaScript) or the native ones",
		string(calltree.AllFrames), string(calltree.ManagedFrames), string(calltree.NativeFrames))
}

func addOutputFlags(command *cobra.Command, output *files.Output, usage string) {
	command.Flags().SortFlags = false
	command.Flags().StringVarP(&output.Path, "output", "o", "", usage)
	command.Flags().BoolVar(&output.Force, "force", false, "replace the output file if it exists")
}

func addDebugDirFlag(command *cobra.Command, dirs *[]string) {
	command.Flags().StringArrayVar(dirs, "debug-dir", nil, "also look for debug files in `DIR` (may be repeated)")
	_ = command.MarkFlagDirname("debug-dir")
	addCheck(command, func() error {
		for _, dir := range *dirs {
			if info, err := os.Stat(dir); err != nil || !info.IsDir() {
				return fmt.Errorf("--debug-dir %s is not a directory; give the folder that holds the debug files", dir)
			}
		}
		return nil
	})
}

func addPrivacyFlags(command *cobra.Command, privacy *anonymize.Options) {
	flags := command.Flags()
	flags.BoolVar(&privacy.Anonymize, "anonymize", false,
		"replace user names, directories, URLs, arguments and private strings")
	flags.StringVar(&privacy.Key, "anonymize-key", "",
		"with --anonymize, a `SECRET` against guesses; safer in "+files.KeyVariable)
	flags.BoolVar(&privacy.StripPaths, "strip-paths", false, "keep only the base names of files")
	addCheck(command, func() error {
		if privacy.Key != "" && !privacy.Anonymize {
			return errors.New("--anonymize-key does nothing alone; add --anonymize")
		}
		return nil
	})
}

// argumentsFlag is the one flag that lets arguments into what is made for others.
const argumentsFlag = "with-arguments"

func addLabelFlag(command *cobra.Command, labels *[]string, usage string) {
	command.Flags().StringArrayVar(labels, "label", nil, usage)
	addCheck(command, func() error { return checkLabels(*labels) })
}

func checkLabels(labels []string) error {
	for _, label := range labels {
		if strings.Index(label, "=") < 1 {
			return console.Usagef("%q is no label; write it as version=1.2", label)
		}
	}
	return nil
}

func addHeapFileFlags(command *cobra.Command, options *files.HeapOptions) {
	addFlag(command, &options.IgnoredRoots, regexp.Compile, "ignore-roots REGEX",
		"leave out roots of these classes and subclasses")
	checkLayout := func(text string) (string, error) {
		_, err := hprof.ParseLayout(text)
		return text, err
	}
	addFlag(command, &options.Layout, checkLayout, "layout LAYOUT",
		"the JVM's object layout, in place of the inferred", hprof.LayoutNames...)
	addFlag(command, &options.MaxMemory, units.ParseBytes, "max-memory SIZE",
		"refuse a dump that needs more (default: all free)")
}

// heapDumpFlags say how a heap dump is taken.
type heapDumpFlags struct {
	files.Output
	ignoreHeadroom bool
}

func (f *heapDumpFlags) register(command *cobra.Command, outputUsage string) {
	addOutputFlags(command, &f.Output, outputUsage)
	command.Flags().BoolVar(&f.ignoreHeadroom, "ignore-headroom", false,
		"dump even if the process may run out of memory")
	addCheck(command, func() error {
		if f.Path == "-" {
			return errors.New("a heap dump cannot go to standard output; give -o a file")
		}
		return nil
	})
}

func addBudgetFlags(command *cobra.Command, b *report.Budgets) {
	flags, check := command.Flags(), &b.Check
	addFlag(command, &check.MaxPeak, fromText[budget.Size], "max-peak SIZE", "the most that the footprint may reach")
	addFlag(command, &check.MaxGrowth, fromText[budget.Portion], "max-growth SIZE",
		"the most that it may grow, or a percentage")
	flags.BoolVar(&check.NoLeaks, "no-leaks", false,
		"allow no leak; under run, force the garbage collections that settle it")
	flags.StringVar(&b.File, "budget", "", "read budgets by process and path from the TOML `FILE`")
	flags.StringVar(&b.Baseline, "baseline", "", "allow no higher peak than in the recording `FILE`")
	addFlag(command, &check.Tolerance, fromText[budget.Portion], "tolerance SIZE",
		"how far above the baseline it may be, or a percentage (default 5%)")
	addMomentFlag(command, &check.From, "from", "measure growth from this moment")
	addMomentFlag(command, &check.To, "to", "and up to this one")
	flags.BoolVar(&check.AllowGaps, "allow-gaps", false, "let a budget hold although data is missing")
	flags.StringVar(&b.Markdown, "markdown", "", "add the verdict to the end of `FILE`, as Markdown")
	flags.StringVar(&b.JUnit, "junit", "", "write the verdict to `FILE`, as JUnit XML")
	flags.BoolVar(&check.WithArguments, argumentsFlag, false, "in the verdict, call processes by their whole titles")
}
