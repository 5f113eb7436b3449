package glibc

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
)

// The reasons for giving no sizes, worded for the user.
var (
	errChanged = errors.New("it kept changing during the walk; " +
		"try again when the program is quieter, or while it is stopped")
	errSwapped   = errors.New("part of it is in swap, and reading would bring it back in")
	errNotGlibc  = errors.New("the program does not use a version of glibc's malloc that memcensus knows")
	errScattered = errors.New("it is not in one piece, because brk failed or the program calls it too; " +
		"`memcensus run --heap` measures such heaps")
	errTooManySuspects = fmt.Errorf("an arena seems to have more than the limit of %d million chunks in its fastbins",
		maxSuspects/1_000_000)
	errOverBudget = errors.New("a recording walks only as often as that stays cheap; " +
		"`memcensus snap` and `memcensus ctl dump` always do")
)

// damage is something that cannot be in a sound heap at rest.
type damage struct {
	what    string
	address uint64
}

func (d damage) Error() string {
	return fmt.Sprintf("it is corrupt (%s at %#x); look for an overflow or a use after free",
		d.what, d.address)
}

// explain words the reason for a failed walk.
func explain(err error) string {
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return "the walk ran out of time; raise --timeout"
	case errors.Is(err, fs.ErrPermission):
		return "reading it takes the permission to trace the process; run as root, with CAP_SYS_PTRACE"
	}
	return err.Error()
}
