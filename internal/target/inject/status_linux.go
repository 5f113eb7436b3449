//go:build amd64 || arm64

package inject

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/target/helper"
)

const errInAttach = notNow("an earlier attach has not finished")

var (
	errStopped     = errors.New("it is stopped; continue it with `kill -CONT` or `fg`, and try again")
	errShadowStack = errors.New("it uses a shadow stack, which forbids calls from outside; " + startProfiled)
)

// status holds the lines of a thread's /proc/TID/status.
type status procfs.Attributes

func readStatus(tid int) (status, error) {
	text, err := procfs.ReadText(tid, "status")
	return status(procfs.ParseAttributes(text)), err
}

func (s status) isIn(states string) bool {
	return s["State"] != "" && strings.Contains(states, s["State"][:1])
}

// signals returns one of the sets of signals, such as SigBlk.
func (s status) signals(name string) uint64 {
	set, _ := strconv.ParseUint(s[name], 16, 64)
	return set
}

// signalBit gives the empty set for signal 0.
func signalBit(signal unix.Signal) uint64 { return 1 << (uint(signal) - 1) }

// accepted returns the signals to its process that the kernel may hand to this thread. It leaves
// out those that no thread can block, and those that the C library keeps for itself.
func (s status) accepted() uint64 {
	const libcsOwn = 0b111 << 31
	return ^(s.signals("SigBlk") | signalBit(unix.SIGKILL) | signalBit(unix.SIGSTOP) | libcsOwn)
}

// sleeps counts the times that the thread has fallen asleep.
func (s status) sleeps() uint64 {
	count, _ := strconv.ParseUint(s["voluntary_ctxt_switches"], 10, 64)
	return count
}

// obstacle returns what keeps the thread from being borrowed, as far as it shows from outside.
func (s status) obstacle() error {
	tracer, _ := strconv.Atoi(s["TracerPid"])
	switch {
	case tracer != 0:
		// A helper lets go in a moment. This one's last thread may still be ending.
		other, err := readStatus(tracer)
		if group, _ := strconv.Atoi(other["Tgid"]); err != nil || procfs.StatOf(group).Name == helper.Name {
			return errInAttach
		}
		return fmt.Errorf("it is already traced by %q (pid %s); detach that first", other["Name"], other["Tgid"])
	case s.isIn("Tt"):
		return errStopped
	case s.isIn("ZX"):
		return errThreadEnded
	case strings.Contains(s["x86_Thread_features"], "shstk"):
		return errShadowStack
	case s.isFiltered():
		return s.seccompObstacle()
	}
	return nil
}

// explainDenial says why the kernel would not let us trace a thread.
func explainDenial(tid int) error {
	s, err := readStatus(tid)
	if err != nil {
		return target.ErrExited
	}
	if err := s.obstacle(); err != nil {
		return err
	}
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	return denial(strings.TrimSpace(string(scope)), os.Geteuid(), strings.Fields(s["Uid"]))
}

func denial(yamaScope string, ourUser int, itsUsers []string) error {
	switch {
	case yamaScope == "3":
		return errors.New("kernel.yama.ptrace_scope is 3, which forbids tracing until the next boot; " + startProfiled)
	case ourUser == 0:
		return errors.New("no permission to trace it; " +
			"root needs CAP_SYS_PTRACE (in Docker, --cap-add SYS_PTRACE), and the security policy must allow it")
	case len(itsUsers) > 1 && itsUsers[1] != strconv.Itoa(ourUser):
		return errors.New("no permission to trace it, since it belongs to another user; run as root")
	case yamaScope == "1" || yamaScope == "2":
		return fmt.Errorf("no permission to trace it, since kernel.yama.ptrace_scope is %s; "+
			"run as root, or set that to 0", yamaScope)
	}
	return errors.New("no permission to trace it, since it has changed its user or asked not to be traced; run as root")
}
