//go:build amd64 || arm64

package inject

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/format/procfs"
)

var (
	errStopped     = errors.New("it is stopped; continue it with `kill -CONT` or `fg`, and try again")
	errShadowStack = errors.New("it uses a shadow stack, which forbids calls from outside; start it with `memcensus run --heap`")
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

// obstacle returns what keeps the thread from being borrowed, as far as it shows from outside.
func (s status) obstacle() error {
	tracer, _ := strconv.Atoi(s["TracerPid"])
	switch {
	case tracer != 0:
		other, _ := readStatus(tracer)
		return fmt.Errorf("it is already traced by %q (pid %s); detach that first", other["Name"], other["Tgid"])
	case s.isIn("Tt"):
		return errStopped
	case s.isIn("ZX"):
		return errThreadEnded
	case strings.Contains(s["x86_Thread_features"], "shstk"):
		return errShadowStack
	case s["Name"] == "jemalloc_bg_thd":
		return errInLibrary // it sleeps in the allocator
	}
	return nil
}

// explainDenial says why the kernel would not let us trace a thread.
func explainDenial(tid int) error {
	s, err := readStatus(tid)
	if err != nil {
		return ErrGone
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
		return errors.New("kernel.yama.ptrace_scope is 3, which forbids tracing until the next boot; start it with `memcensus run --heap`")
	case ourUser == 0:
		return errors.New("no permission to trace it; root needs CAP_SYS_PTRACE (in Docker, --cap-add SYS_PTRACE), and the security policy must allow it")
	case len(itsUsers) > 1 && itsUsers[1] != strconv.Itoa(ourUser):
		return errors.New("no permission to trace it, since it belongs to another user; run as root")
	case yamaScope == "1" || yamaScope == "2":
		return fmt.Errorf("no permission to trace it, since kernel.yama.ptrace_scope is %s; run as root, or set that to 0", yamaScope)
	}
	return errors.New("no permission to trace it, since it has changed its user or asked not to be traced; run as root")
}
