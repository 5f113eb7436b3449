package cli

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/measure"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/report"
	"github.com/memcensus/memcensus/internal/table/heaptable"
)

var heapMeasures = []string{string(heaptable.Shallow), string(heaptable.Retained), string(heaptable.Count)}

// heapFlags say what to print of a heap dump, and how to take one first.
type heapFlags struct {
	report.Heap
	target measure.Target
	output heapDumpFlags
}

func heapCommand() *cobra.Command {
	var flags heapFlags
	command := &cobra.Command{
		Use:     "heap FILE|PID [LATER_FILE|PID]",
		GroupID: groupRead,
		Short:   "Say what keeps objects alive in a heap dump",
		Long: `Say what holds the memory in a heap dump, and why it is still alive. It reads
the HPROF files of Java and Android, and the V8 snapshots of Node and Chromium.
With two files it says what grew. Strings' contents appear only with --strings.

Given the pid of a JVM or Node, it first takes a dump, and keeps the file. The
process stands still while it writes, and keeps much of the memory that this
takes. The dump is refused unless every limit has room for that. The pid of a
wrapper, such as npm or a shell, stands for the program that it has started.

` + listTables(heaptable.Names()),
		Example: `  memcensus heap server.hprof
  memcensus heap server.hprof --table objects --class 'Session$'
  memcensus heap server.hprof --object 0x7f01c2a8 --strings
  memcensus heap 4121
  memcensus heap --adb com.example.app
  memcensus heap before.heapsnapshot after.heapsnapshot`,
		Args: oneOrTwo("give one heap dump, or two to compare (got %d)"),
		RunE: flags.run,
	}
	flags.register(command)
	addADBFlags(command, &flags.target)
	return command
}

func (f *heapFlags) run(command *cobra.Command, args []string) (err error) {
	// Wrong usage must come to light before a process is stopped for its dump.
	if len(args) == 2 {
		err = f.checkComparison(args[0], args[1])
	} else {
		err = f.check()
	}
	if err != nil {
		return err
	}
	for _, name := range []string{"ignore-roots", "layout", "max-memory"} {
		if flag := command.Flags().Lookup(name); flag.Changed {
			f.ReopenFlags = append(f.ReopenFlags, "--"+name, flag.Value.String())
		}
	}
	paths, err := f.takeDumps(command.Context(), args)
	if err != nil {
		return err
	} else if len(paths) == 2 {
		return f.Compare(paths[0], paths[1])
	}
	return f.Print(paths[0])
}

// takeDumps returns the files to read. It takes a dump of the app, or of each pid among the arguments.
func (f *heapFlags) takeDumps(ctx context.Context, args []string) ([]string, error) {
	dump := func(pid int) (path string, err error) {
		request := recorder.HeapDumpRequest{PID: pid, Replace: f.output.Force, IgnoreHeadroom: f.output.ignoreHeadroom}
		request.Path, err = filepath.Abs(f.output.Path)
		if err != nil {
			return "", err
		}
		return measure.DumpHeap(ctx, f.target, request)
	}
	if f.target.App != "" {
		path, err := dump(0)
		return []string{path}, err
	}
	if f.output.Path != "" && !slices.ContainsFunc(args, isPID) {
		return nil, console.Usagef("-o names the dump that is taken of a pid; leave it out to read a file")
	}
	for i, arg := range args {
		if !isPID(arg) {
			continue
		}
		pid, _ := parsePositive[int](arg)
		path, err := dump(pid)
		if err != nil {
			return nil, err
		}
		args[i], f.SharesMemory = path, true
	}
	return args, nil
}

// isPID reports whether an argument is a number that no file is named after.
func isPID(argument string) bool {
	_, notNumber := parsePositive[int](argument)
	info, absent := os.Stat(argument)
	return notNumber == nil && (absent != nil || info.IsDir())
}

func (f *heapFlags) register(command *cobra.Command) {
	addPrintingFlags(command, &f.Printing, heaptable.Names())
	addFlag(command, &f.Class, regexp.Compile, "class REGEX", "only the matching classes and their instances")
	command.Flags().StringVar(&f.Object, "object", "", "the path, fields and referrers of the object `ID`")
	addChoiceFlag(command, &f.Measure, "measure", "value COLUMN", "order or compare by %s", heapMeasures...)
	command.Flags().BoolVar(&f.Strings, "strings", false, "show the content of strings, which may be secret")
	addHeapFileFlags(command, &f.HeapOptions)
	f.output.register(command, "write the dump of a PID to `FILE` (default: a new file here)")
}

// check settles what the flags imply together, for one dump.
func (f *heapFlags) check() error {
	switch {
	case f.Table != "":
	case f.Object != "" && f.Format != text.Plain:
		f.Table = "objects"
	case f.Object != "":
	case f.Class != nil || f.Measure != "":
		f.Table = "classes"
	case f.Format != text.Plain:
		f.Table = "summary"
	}
	switch {
	case f.Object == "" && heaptable.NeedsFocus(f.Table):
		return console.Usagef("the table %s is about one object; add --object ID", f.Table)
	case f.Object != "" && f.Table != "" && !heaptable.TakesFocus(f.Table):
		return console.Usagef("the table %s is about the whole heap; leave out --object", f.Table)
	case f.Class != nil && !heaptable.TakesPattern(f.Table):
		return console.Usagef("--class filters a table of classes or objects; use --table classes or --table objects")
	case f.Measure != "" && f.Table != "classes":
		return console.Usagef("--value orders classes; use --table classes")
	}
	return nil
}

// checkComparison is check for two dumps.
func (f *heapFlags) checkComparison(earlier, later string) error {
	if f.Table == "" && (f.Format != text.Plain || f.Measure != "" || f.Class != nil) {
		f.Table = "classes"
	}
	switch {
	case earlier == "-" && later == "-":
		return console.Usagef("only one of the two dumps can come from standard input")
	case isPID(earlier) && isPID(later) && f.output.Path != "":
		return console.Usagef("two pids give two dumps; leave out -o")
	case f.Object != "":
		return console.Usagef("--object is about one dump; leave out the other file")
	case f.Table != "" && !slices.Contains(heaptable.ComparisonNames(), f.Table):
		tables := alternatives(heaptable.ComparisonNames())
		return console.Usagef("the table %s is about one dump; for two, use %s", f.Table, tables)
	}
	return nil
}
