package cli

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/webmemory"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/source/browser/webpage"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/target/headroom"
	"github.com/memcensus/memcensus/internal/units"
)

type pageFlags struct {
	*measureFlags
	tableFlags
	launch  webpage.Launch
	options webpage.Options

	mode, method        string
	wait                time.Duration
	waitFor             string
	scriptFile, evalArg string
	scripts             []string
	repeat              int
	asPage              bool

	// step is what is being done, for the progress line.
	step atomic.Value
}

func pageCommand() *cobra.Command {
	flags := &pageFlags{measureFlags: newMeasureFlags(), options: webpage.Options{Timeout: 30 * time.Second}}
	command := &cobra.Command{
		Use:                   "page [flags] URL [-- CHROMIUM-SWITCH...]",
		DisableFlagsInUseLine: true,
		GroupID:               groupMeasure,
		Short:                 "Measure a web page by frame and worker",
		Long: `Load a page in a headless Chromium with a new profile, and print the memory of
each frame and worker, whatever its origin or process. URL may be a file.

After the page has loaded and --wait-for holds, each round runs the script,
waits, and measures.`,
		Example: `  memcensus page http://localhost:3000/
  memcensus page localhost:3000 --wait-for 'window.app?.ready' --format json
  memcensus page localhost:3000 --eval 'await openAndCloseEditor()' --repeat 5
  memcensus page https://example.com/ --as-page
  memcensus page index.html -o page.census -- --window-size=1920,1080`,
		Args: func(command *cobra.Command, args []string) error {
			if dash := command.ArgsLenAtDash(); dash == 1 || dash < 0 && len(args) == 1 {
				return nil
			}
			return errors.New("give one URL, as in `memcensus page http://localhost:3000/`")
		},
		RunE: func(command *cobra.Command, args []string) error {
			address, err := pageURL(args[0])
			if err == nil {
				flags.fitSnapshots(command.Flags().Changed("max-snapshot"))
				err = flags.check()
			}
			if err != nil {
				return err
			}
			flags.launch.Switches = args[1:]
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			flags.step.Store("starting the browser")
			done := showProgress(func() string { return flags.step.Load().(string) })
			result, err := flags.measurePage(ctx, address)
			done()
			printWarnings(result.warnings)
			if result.recording == nil || flags.output.path == "-" {
				return err
			}
			return errors.Join(flags.print(result), err)
		},
	}
	flags.register(command)
	return command
}

func (f *pageFlags) register(command *cobra.Command) {
	flags := command.Flags()
	f.output.register(command, "also write a recording, with the browser's allocators, to `FILE`")
	f.tableFlags.register(command, table.Names())
	flags.BoolVar(&f.asPage, "as-page", false, "print only what the page itself may know, as the web API's JSON")
	flags.StringVar(&f.waitFor, "wait-for", "", "first wait until the JavaScript `EXPR` is true")
	flags.StringVar(&f.scriptFile, "script", "", "run the JavaScript in `FILE` before each measurement")
	flags.StringVar(&f.evalArg, "eval", "", "run `CODE` before each measurement")
	addFlag(command, &f.wait, units.ParseTime, flagSpec{name: "wait", placeholder: "TIME", initial: "1s", usage: "pause before each measurement"})
	addFlag(command, &f.repeat, parsePositive, flagSpec{name: "repeat", placeholder: "N", initial: "1", usage: "how many rounds to measure"})
	modes, methods := []string{"eager", "default"}, []string{"auto", model.MethodAPI, model.MethodSnapshot, model.MethodIsolate}
	addFlag(command, &f.mode, oneOf("mode", modes), flagSpec{"mode", "MODE", modes[0], "eager collects garbage now; default waits, as the web API does", modes})
	addFlag(command, &f.method, oneOf("method", methods), flagSpec{"method", "METHOD", methods[0], alternatives(methods), methods})
	addFlag(command, &f.options.MaxSnapshot, units.ParseBytes, flagSpec{name: "max-snapshot", placeholder: "SIZE", initial: "256 MiB", usage: "measure a larger heap whole"})
	addTimeFlag(command, &f.options.Timeout, "timeout", "how long the load, --wait-for or a script may take")
	addTimeFlag(command, &f.config.Options.BrowserTimeout, "browser-timeout", "how long a frame may take to answer")
	flags.StringVar(&f.launch.Program, "chromium", "", "the browser's `PROGRAM` (default: Chromium or Chrome on the PATH)")
	f.privacy.register(command)
}

// fitSnapshots lowers the default of --max-snapshot to what our limits, which are the browser's too, have room for.
func (f *pageFlags) fitSnapshots(isGiven bool) {
	// Chromium takes about 13 times a heap of small objects, and we read the snapshot beside it.
	const timesHeap = 32
	if room := headroom.Own(); room > 0 && !isGiven {
		f.options.MaxSnapshot = min(f.options.MaxSnapshot, room/timesHeap+1)
	}
}

// check settles what the flags imply together.
func (f *pageFlags) check() error {
	if f.asPage && (f.table != "" || f.format == text.CSV || f.limit != 0) {
		return usageError("--as-page prints JSON of its own shape; leave out --table, --format and --limit")
	}
	if f.table == "" && (f.format != text.Plain || f.limit != 0) {
		f.table = "contexts"
	}
	f.options.FrameTimeout = f.config.Options.BrowserTimeout
	f.options.Eager, f.options.UseAPI = f.mode == "eager", f.method == "auto" || f.method == model.MethodAPI
	if f.method == model.MethodAPI || f.method == model.MethodIsolate {
		f.options.MaxSnapshot = 0
	}
	if f.scriptFile != "" {
		script, err := os.ReadFile(f.scriptFile)
		if err != nil {
			return fmt.Errorf("cannot read the script %s: %w", f.scriptFile, errors.Unwrap(err))
		}
		f.scripts = append(f.scripts, string(script))
	}
	if f.evalArg != "" {
		f.scripts = append(f.scripts, f.evalArg)
	}
	return f.privacy.check()
}

var (
	hasScheme   = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*://|about:|data:|file:)`)
	looksAsFile = regexp.MustCompile(`(?i)^[./~]|^[^/]*\.(x?html?|svg)$`)
)

// pageURL takes an address as people type it: whole, without its scheme, or a file's path.
func pageURL(typed string) (string, error) {
	if hasScheme.MatchString(typed) {
		return typed, nil
	}
	if _, err := os.Stat(typed); err == nil || looksAsFile.MatchString(typed) {
		path, err := filepath.Abs(typed)
		return (&url.URL{Scheme: "file", Path: path}).String(), err
	}
	if parsed, err := url.Parse("http://" + typed); err != nil || parsed.Host == "" || strings.Contains(parsed.Host, " ") {
		return "", usageError("%q is neither a URL nor a file", typed)
	}
	return "http://" + typed, nil
}

func (f *pageFlags) print(result pageResult) error {
	switch {
	case f.asPage:
		for n := range result.recording.Dumps {
			dump, err := result.recording.Load(n)
			if err != nil {
				return err
			}
			if err := text.WriteJSONLine(os.Stdout, webmemory.AsPage(&dump.WebPage)); err != nil {
				return err
			}
		}
		return nil
	case f.table != "":
		query := explain.Query{Recording: result.recording, At: explain.AtAll}
		return text.WriteTable(os.Stdout, table.Build(f.table, query).Limit(f.limit), f.format)
	}
	return text.WritePage(os.Stdout, result.recording, styleFor(os.Stdout), result.reopen)
}
