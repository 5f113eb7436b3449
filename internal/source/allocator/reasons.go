package allocator

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/memcensus/memcensus/internal/procfs"
)

// The reasons for giving no sizes, worded for the user.
var (
	ErrChanged = errors.New("it kept changing during the walk; " +
		"try again when the program is quieter, or while it is stopped")
	ErrSwapped    = errors.New("part of it is in swap, and reading would bring it back in")
	errOverBudget = errors.New("a recording walks only as often as that stays cheap; " +
		"`memcensus snap` and `memcensus ctl dump` always do")
)

// ErrUnused says that a process has an allocator, and has taken no memory from it.
var ErrUnused = errors.New("the program does not use a version of malloc that memcensus knows")

// UnknownVersion says that an allocator's structures are not laid out as in any release that we know.
type UnknownVersion struct{ Allocator string }

func (u UnknownVersion) Error() string {
	return fmt.Sprintf("the program does not use a version of %s that memcensus knows", u.Allocator)
}

// Damage is something that cannot be in a sound heap at rest.
type Damage struct {
	What    string
	Address uint64
}

func (d Damage) Error() string {
	return fmt.Sprintf("it is corrupt (%s at %#x); look for an overflow or a use after free", d.What, d.Address)
}

// Explain words the reason for a failed walk.
func Explain(err error) string {
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return "the walk ran out of time; raise --timeout"
	case errors.Is(err, fs.ErrPermission):
		return "reading it takes the permission to trace the process; " +
			procfs.Remedy(procfs.SysPtrace, "run as root, with CAP_SYS_PTRACE")
	}
	return err.Error()
}
