//go:build amd64 || arm64

package inject

import (
	"context"
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target/helper"
)

// hasOnlyOurFilters reports a descendant of ours that has added no filter. It has inherited
// all of ours, and a thread can lose none, so here an equal count does prove them the same.
func hasOnlyOurFilters(pid int) bool {
	ours, _ := readStatus(os.Getpid())
	differs := func(tid int) bool {
		its, err := readStatus(tid)
		return err == nil && its["Seccomp_filters"] != ours["Seccomp_filters"]
	}
	if ours["Seccomp_filters"] == "" || slices.ContainsFunc(procfs.Threads(pid), differs) {
		return false
	}
	for pid > 1 && pid != os.Getpid() {
		pid = procfs.StatOf(pid).PPID
	}
	return pid == os.Getpid()
}

var rehearsalTask = helper.Define("rehearse", makeCalls)

// rehearse has a helper make the calls under our own filters, and sees whether it survives.
func rehearse(ctx context.Context, syscalls []string) error {
	process, err := rehearsalTask.Start(syscalls)
	if err != nil {
		return err
	}
	// A filter may kill only the calling thread, which leaves the helper without an end.
	defer process.Kill()
	bounded, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if process.Wait(bounded) != nil && ctx.Err() == nil {
		return errors.New("the seccomp filter that it shares with memcensus kills for a call that attaching needs; " +
			"run without that filter")
	}
	return ctx.Err()
}

// makeCalls gives each call arguments that make it fail. Only socket gets real ones, since filters look at those.
func makeCalls(_ context.Context, syscalls []string, report func(error)) {
	const invalid = ^uintptr(0)
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // being killed should leave no core file
	for _, name := range syscalls {
		first := invalid
		switch name {
		case "clone":
			first = unix.CLONE_SIGHAND // which needs CLONE_VM
		case "socket":
			for _, family := range []int{unix.AF_UNIX, unix.AF_INET} {
				_, _ = unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
			}
			continue
		}
		_, _, _ = unix.Syscall6(uintptr(numberOf(name)), first, invalid, invalid, invalid, invalid, invalid)
	}
	report(nil)
}
