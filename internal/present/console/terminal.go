// Package console is how the commands talk to the person at the terminal: messages, the progress
// line, colour, and Ctrl-C.
package console

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/units"
)

// IsTerminal reports whether a file is a terminal that acts on escape sequences.
func IsTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" && takesEscapes(file)
}

// StyleFor returns the style of text that is written to a file: colour only on a terminal.
func StyleFor(file *os.File) text.Style {
	return text.Style(IsTerminal(file) && os.Getenv("NO_COLOR") == "")
}

// Progress is ProgressFunc for a message that does not change.
func Progress(message string) (done func()) { return ProgressFunc(func() string { return message }) }

// progressLines counts the pieces of work that show progress. The line is the innermost one's.
var progressLines atomic.Int32

// ProgressFunc keeps a line on a terminal's standard error once work has taken a
// second. The function that it returns erases the line, and may be called again.
func ProgressFunc(describe func() string) (done func()) {
	if !IsTerminal(os.Stderr) {
		return func() {}
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	depth := progressLines.Add(1)
	go func() {
		defer close(stopped)
		began, ticker := time.Now(), time.NewTicker(time.Second)
		defer ticker.Stop()
		for erase := ""; ; erase = "\r\x1b[K" {
			select {
			case <-stop:
				fmt.Fprint(os.Stderr, erase)
				return
			case <-ticker.C:
				if progressLines.Load() > depth {
					continue
				}
				const timeWidth = 12
				message := text.Shorten(text.Safe(describe()), text.Width-timeWidth)
				fmt.Fprintf(os.Stderr, "\r\x1b[K%s (%s)", message, units.Time(time.Since(began)))
			}
		}
	}()
	return sync.OnceFunc(func() {
		close(stop)
		<-stopped
		progressLines.Add(-1)
	})
}

// Stdout returns standard output as a writer that first calls done, to erase a progress line.
func Stdout(done func()) io.Writer { return afterProgress(done) }

type afterProgress func()

func (done afterProgress) Write(p []byte) (int, error) {
	done()
	return os.Stdout.Write(p)
}

// UntilInterrupted returns a context that ends at Ctrl-C, SIGTERM or a hang-up.
func UntilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	signals := []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	return signal.NotifyContext(ctx, signals...)
}

// AwaitInterrupt prints a message on standard error, and returns at Ctrl-C or SIGTERM.
func AwaitInterrupt(ctx context.Context, message string) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Fprintln(os.Stderr, message)
	<-ctx.Done()
}
