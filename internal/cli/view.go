package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/present/web"
	"github.com/memcensus/memcensus/internal/present/web/viewmodel"
)

// viewerFlags say how the viewer is served.
type viewerFlags struct {
	port    int
	noOpen  bool
	strings bool
	heap    heapFileFlags
}

func (f *viewerFlags) register(command *cobra.Command) {
	addFlag(command, &f.port, parsePort, flagSpec{name: "port", placeholder: "PORT", usage: "the viewer's port on 127.0.0.1 (default: any that is free)"})
	command.Flags().BoolVar(&f.noOpen, "no-open", false, "only print the viewer's address")
	command.Flags().BoolVar(&f.strings, "strings", false, "let the viewer show the strings of heap dumps, which may be secret")
}

func parsePort(text string) (int, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0, fmt.Errorf("%q is not a port from 0 to 65535", text)
	}
	return int(port), nil
}

// serve starts the viewer, writes its address on a line of out, and opens a browser if somebody is there to see it.
func (f *viewerFlags) serve(subject viewmodel.Subject, controls web.Controls, out *os.File, lead string) (stop func(), err error) {
	subject.Strings = f.strings
	handler := web.NewHandler(subject, controls)
	server, err := web.Listen(f.port, handler)
	if err != nil {
		return nil, err
	}
	if !subject.Live {
		go handler.Prepare()
	}
	_, _ = fmt.Fprintln(out, lead+server.URL) // a browser can be opened all the same
	if !f.noOpen && isTerminal(out) {
		openBrowser(server.Invitation)
	}
	return server.Close, nil
}

func openBrowser(address string) {
	switch runtime.GOOS {
	case "darwin":
		launch("open", address)
	case "windows":
		launch("rundll32", "url.dll,FileProtocolHandler", address)
	default:
		launch("xdg-open", address)
	}
}

// waitForInterrupt returns at Ctrl-C.
func waitForInterrupt(ctx context.Context, message string) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Fprintln(os.Stderr, message)
	<-ctx.Done()
}

func viewCommand() *cobra.Command {
	var flags viewerFlags
	command := &cobra.Command{
		Use:     "view FILE [LATER_FILE] | TARGET",
		GroupID: groupRead,
		Short:   "Explore a file, two files or running processes in the browser",
		Long: `Serve the viewer on this machine, print its address, and open it in a browser.
It shows any file that memcensus reads, heap dumps included. With two files it
compares them. With a TARGET it records, as record does, and follows live.

TARGET is one or more pids, each with its descendants, or one of --name,
--cgroup and --all. --adb PACKAGE measures an Android app instead.`,
		Example: `  memcensus view build.census
  memcensus view before.census after.census
  memcensus view server.hprof
  memcensus view --name '^postgres$'`,
	}
	flags.register(command)
	flags.heap.register(command)
	viewTarget, dirs := registerViewTarget(command, &flags)
	checkTarget := command.Args
	command.ValidArgsFunction = nil
	command.Args = func(command *cobra.Command, args []string) error {
		switch {
		case namesTarget(command, args) && checkTarget != nil:
			return checkTarget(command, args)
		case len(args) != 1 && len(args) != 2:
			return fmt.Errorf("give one file, two to compare, or a target (got %d arguments)", len(args))
		}
		return nil
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		if namesTarget(command, args) {
			return viewTarget()
		}
		for _, name := range []string{"output", "duration", "heap", "interval", "anonymize", "strip-paths"} {
			if command.Flags().Changed(name) {
				return usageError("--%s is for recording a target; leave it out to view a file", name)
			}
		}
		files := viewFileFlags{*dirs, flags.heap}
		return files.withSubject(args, func(subject viewmodel.Subject) error {
			stop, err := flags.serve(subject, nil, os.Stdout, "")
			if err != nil {
				return err
			}
			defer stop()
			waitForInterrupt(command.Context(), "Open that address in a browser. Ctrl-C stops the viewer.")
			return nil
		})
	}
	return command
}

// namesTarget takes a number for a pid, unless a file has that name.
func namesTarget(command *cobra.Command, args []string) bool {
	for _, name := range []string{"name", "cgroup", "all", "adb", "adb-serial"} {
		if command.Flags().Changed(name) {
			return true
		}
	}
	if len(args) == 0 || !pidList.MatchString(args[0]) {
		return false
	}
	_, err := os.Stat(args[0])
	return errors.Is(err, os.ErrNotExist)
}

var pidList = regexp.MustCompile(`^\d[\d,\s]*$`)
