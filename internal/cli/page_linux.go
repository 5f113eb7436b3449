package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/measure"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/units"
)

// pageFlags are the configuration of page, and the flags from which the rest of it follows.
type pageFlags struct {
	measure.PageConfig
	mode, method, scriptFile, code string
}

func pageCommand(page func(context.Context, measure.PageConfig) error) *cobra.Command {
	var flags pageFlags
	flags.Config, flags.Options.Timeout = defaultConfig(), 30*time.Second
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
		RunE: func(command *cobra.Command, args []string) (err error) {
			flags.Launch.Switches, flags.FitSnapshots = args[1:], !command.Flags().Changed("max-snapshot")
			flags.URL, err = pageURL(args[0])
			if err := cmp.Or(err, flags.check()); err != nil {
				return err
			}
			return page(command.Context(), flags.PageConfig)
		},
	}
	flags.register(command)
	return command
}

func (f *pageFlags) register(command *cobra.Command) {
	flags := command.Flags()
	addOutputFlags(command, &f.Output, "also write a recording, with the browser's allocators, to `FILE`")
	addPrintingFlags(command, &f.Printing, table.Names())
	flags.BoolVar(&f.AsPage, "as-page", false, "print only what the page itself may know, as the web API's JSON")
	flags.StringVar(&f.WaitFor, "wait-for", "", "first wait until the JavaScript `EXPR` is true")
	flags.StringVar(&f.scriptFile, "script", "", "run the JavaScript in `FILE` before each measurement")
	flags.StringVar(&f.code, "eval", "", "run `CODE` before each measurement")
	addFlag(command, &f.Wait, units.ParseTime, "wait TIME=1s", "pause before each measurement")
	addFlag(command, &f.Repeat, parsePositive, "repeat N=1", "how many rounds to measure")
	addChoiceFlag(command, &f.mode, "mode", "mode MODE=eager",
		"eager collects garbage now; default waits, as the web API does", "eager", "default")
	addChoiceFlag(command, &f.method, "method", "method METHOD=auto", "%s",
		"auto", model.MethodAPI, model.MethodSnapshot, model.MethodIsolate)
	addFlag(command, &f.Options.MaxSnapshot, units.ParseBytes, "max-snapshot SIZE=256 MiB",
		"measure a larger heap whole")
	addTimeFlag(command, &f.Options.Timeout, "timeout", "how long the load, --wait-for or a script may take")
	addTimeFlag(command, &f.Recorder.Options.BrowserTimeout, "browser-timeout", "how long a frame may take to answer")
	flags.StringVar(&f.Launch.Program, "chromium", "",
		"the browser's `PROGRAM` (default: Chromium or Chrome on the PATH)")
	addPrivacyFlags(command, &f.Privacy)
}

// check settles what the flags imply together.
func (f *pageFlags) check() error {
	if f.AsPage && (f.Table != "" || f.Format == text.CSV || f.Limit != 0) {
		return console.Usagef("--as-page prints JSON of its own shape; leave out --table, --format and --limit")
	}
	if f.Table == "" && (f.Format != text.Plain || f.Limit != 0) {
		f.Table = "contexts"
	}
	f.Options.FrameTimeout = f.Recorder.Options.BrowserTimeout
	f.Options.Eager, f.Options.UseAPI = f.mode == "eager", f.method == "auto" || f.method == model.MethodAPI
	if f.method == model.MethodAPI || f.method == model.MethodIsolate {
		f.Options.MaxSnapshot = 0
	}
	if f.scriptFile != "" {
		script, err := os.ReadFile(f.scriptFile)
		if err != nil {
			return fmt.Errorf("cannot read the script %s: %w", f.scriptFile, errors.Unwrap(err))
		}
		f.Scripts = append(f.Scripts, string(script))
	}
	if f.code != "" {
		f.Scripts = append(f.Scripts, f.code)
	}
	return nil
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
	parsed, err := url.Parse("http://" + typed)
	if err != nil || parsed.Host == "" || strings.Contains(parsed.Host, " ") {
		return "", console.Usagef("%q is neither a URL nor a file", typed)
	}
	return "http://" + typed, nil
}
