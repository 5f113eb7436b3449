package console

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/present/text"
)

// UsageError is a mistake in what the user asked for, as against a failure of the work.
type UsageError struct{ Err error }

func (e UsageError) Error() string { return e.Err.Error() }

// Usagef returns a UsageError, formatted as by fmt.Errorf.
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// ErrReported is a failure of which the user has been told already.
var ErrReported = errors.New("the failure has been reported")

// quoted matches where a message repeats what it was given, which may be a command line.
var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// MaskedLine returns a message as one line without secrets, since standard error often ends up in a log.
func MaskedLine(message string) string {
	return strings.ReplaceAll(secret.Text(quoted.ReplaceAllStringFunc(message, secret.Line)), "\n", "; ")
}

// Notef writes one line on standard error, after the program's name.
func Notef(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "memcensus:", text.Safe(MaskedLine(fmt.Sprintf(format, args...))))
}

// Warn writes each warning as Notef does.
func Warn(warnings ...string) {
	for _, warning := range warnings {
		Notef("warning: %s", warning)
	}
}

// OwnCommand returns the command that runs, for the user to repeat.
func OwnCommand() string {
	return ShellWords(secret.Args(append([]string{"memcensus"}, os.Args[1:]...))...)
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWords joins arguments so that they can be pasted into a shell.
func ShellWords(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
