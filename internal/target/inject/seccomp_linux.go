//go:build amd64 || arm64

package inject

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
)

const (
	// ignoreVariable is the user's word that every filter is harmless.
	ignoreVariable = "MEMCENSUS_IGNORE_SECCOMP"
	takeTheRisk    = "set " + ignoreVariable + "=1 for memcensus to take the risk"
	startProfiled  = "start it with `memcensus run --heap`"

	checkTimeout = 4 * time.Second
)

func ignoresSeccomp() bool { return os.Getenv(ignoreVariable) == "1" }

// CheckSeccomp returns nil if no thread of the process has a seccomp filter that could punish
// one of the system calls. It is for those who make a process work by other means than Run.
func CheckSeccomp(ctx context.Context, proc model.ProcessInfo, syscalls []string) error {
	if ignoresSeccomp() {
		return nil
	}
	for _, tid := range procfs.Threads(proc.PID) {
		if s, _ := readStatus(tid); s.isFiltered() {
			if hasOnlyOurFilters(proc.PID) {
				return rehearse(ctx, syscalls)
			}
			if err := s.seccompObstacle(); err != nil {
				return err
			}
			_, err := Run(ctx, proc, Call{Syscalls: syscalls, Timeout: checkTimeout})
			return err
		}
	}
	return nil
}

func (s status) isFiltered() bool { return s["Seccomp"] != "" && s["Seccomp"] != "0" }

// seccompObstacle says why the filters of a thread cannot be read. Such a thread is not even
// stopped, since the kernel resumes some waits with a system call of their own.
func (s status) seccompObstacle() error {
	if s["Seccomp"] == "1" {
		return errors.New("it is in seccomp's strict mode, where attaching would kill it; " + startProfiled)
	}
	ours, _ := readStatus(os.Getpid())
	capabilities, _ := strconv.ParseUint(ours["CapEff"], 16, 64)
	switch {
	case ignoresSeccomp():
		return nil
	case ours.isFiltered():
		return unreadable("the kernel shows it to no process that has a filter itself, as memcensus has",
			"run memcensus outside its container or hardened unit")
	case capabilities&(1<<unix.CAP_SYS_ADMIN) == 0:
		return unreadable("reading it needs CAP_SYS_ADMIN",
			procfs.Remedy(procfs.SysAdmin, "run as root outside any container"))
	}
	return nil
}

func unreadable(cause, fix string) error {
	return fmt.Errorf("it has a seccomp filter that could kill it, and %s; %s, or %s", cause, fix, takeTheRisk)
}

// clearThreads checks the filters of every thread: each can have its own, and any may run the library.
func (s *search) clearThreads(ctx context.Context, p *process, syscalls []string) error {
	for _, tid := range p.threads {
		if its, _ := readStatus(tid); s.cleared[tid] || !its.isFiltered() || ignoresSeccomp() {
			continue
		}
		// It is judged once it runs again, which keeps the stop short.
		var stopped *tracee
		err := error(errInOddCall)
		for began := time.Now(); mayPass(err) && time.Since(began) < scanLifetime && ctx.Err() == nil; {
			err = s.withThread(p, tid, func(t *tracee) error {
				stopped = t
				return nil
			})
			if errors.Is(err, errThreadEnded) || errors.Is(err, errInKernel) {
				err = nil
			} else if err != nil {
				nap(betweenTries)
			}
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case mayPass(err):
			return notNow(fmt.Sprintf("the seccomp filter of thread %d could not be read, since %v", tid, err))
		case err == nil && stopped != nil:
			err = s.judge(stopped, syscalls)
		}
		if err != nil {
			return err
		}
		s.cleared[tid] = true
	}
	return nil
}

// judge refuses a thread whose filters could punish one of the system calls.
func (s *search) judge(t *tracee, syscalls []string) error {
	if t.filtersErr != nil {
		return unreadable(fmt.Sprintf("the kernel does not show it (%v)", t.filtersErr),
			procfs.Remedy(procfs.SysAdmin, "run as root outside any container"))
	}
	for _, filter := range t.filters {
		key := string(encode(filter))
		verdict, isKnown := s.verdicts[key]
		if !isKnown {
			isForbidden := func(name string) bool {
				return mayPunish(filter, uint32(numberOf(name)), slices.Contains(vitalSyscalls, name))
			}
			if i := slices.IndexFunc(syscalls, isForbidden); i >= 0 {
				verdict = forbidden(syscalls[i])
			}
			s.verdicts[key] = verdict
		}
		if verdict != nil {
			return verdict
		}
	}
	return nil
}

func forbidden(syscall string) error {
	return fmt.Errorf("its seccomp filter could kill it for calling %s, which attaching needs; allow that call, or %s",
		syscall, takeTheRisk)
}

// mayBePunished reports whether a system call is not known to be allowed.
func (t *tracee) mayBePunished(number int) bool {
	return t.filtersErr != nil ||
		slices.ContainsFunc(t.filters, func(filter []unix.SockFilter) bool { return mayPunish(filter, uint32(number), true) })
}

func (t *tracee) readFilters() {
	buffer := make([]unix.SockFilter, unix.BPF_MAXINSNS)
	for index := uintptr(0); ; index++ {
		length, err := ptrace(unix.PTRACE_SECCOMP_GET_FILTER, t.tid, index, unsafe.Pointer(&buffer[0]))
		if err != nil {
			if !errors.Is(err, unix.ENOENT) {
				t.filtersErr = err
			}
			return
		}
		t.filters = append(t.filters, slices.Clone(buffer[:length]))
	}
}
