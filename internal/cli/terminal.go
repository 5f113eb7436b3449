package cli

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/units"
)

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" && takesEscapes(file)
}

func styleFor(file *os.File) text.Style {
	return text.Style(isTerminal(file) && os.Getenv("NO_COLOR") == "")
}

// showProgress keeps a line on a terminal's standard error once work has taken a
// second. The function that it returns erases the line, and may be called again.
func showProgress(describe func() string) (done func()) {
	if !isTerminal(os.Stderr) {
		return func() {}
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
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
				fmt.Fprintf(os.Stderr, "\r\x1b[K%s (%s)", text.Shorten(text.Safe(describe()), text.Width-12), units.Time(time.Since(began)))
			}
		}
	}()
	return sync.OnceFunc(func() {
		close(stop)
		<-stopped
	})
}

// ownCommand returns the command that runs, for the user to repeat.
func ownCommand() string {
	return shellWords(secret.Args(append([]string{"memcensus"}, os.Args[1:]...))...)
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellWords joins arguments so that they can be pasted into a shell.
func shellWords(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
