//go:build amd64 || arm64

package inject

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// checkSeccomp refuses a stopped thread whose filters could punish one of the system calls.
func checkSeccomp(tid int, its status, syscalls []int) error {
	const instead = "start it with `memcensus run --heap`"
	switch its["Seccomp"] {
	case "", "0":
		return nil
	case "1":
		return errors.New("it is in seccomp's strict mode, where loading a library would kill it; " + instead)
	}
	filters, err := readFilters(tid)
	if err != nil {
		// The processes of a container have its filter in common, and we live under it.
		if ours, _ := readStatus(os.Getpid()); ours["Seccomp"] == its["Seccomp"] && ours["Seccomp_filters"] != "" && ours["Seccomp_filters"] == its["Seccomp_filters"] {
			return nil
		}
		return errors.New("it has a seccomp filter that could kill it, and reading that needs CAP_SYS_ADMIN; run as root outside any container, or " + instead)
	}
	for _, filter := range filters {
		for _, number := range syscalls {
			if mayPunish(filter, uint32(number)) {
				return fmt.Errorf("its seccomp filter could kill it for system call %d, which attaching needs; allow that call, or %s", number, instead)
			}
		}
	}
	return nil
}

func readFilters(tid int) (filters [][]unix.SockFilter, err error) {
	for index := uintptr(0); ; index++ {
		filter := make([]unix.SockFilter, unix.BPF_MAXINSNS)
		length, err := ptrace(unix.PTRACE_SECCOMP_GET_FILTER, tid, index, unsafe.Pointer(&filter[0]))
		if errors.Is(err, unix.ENOENT) {
			return filters, nil
		} else if err != nil {
			return nil, err
		}
		filters = append(filters, filter[:length])
	}
}

// mayPunish runs a filter on a system call whose arguments are unknown, taking
// both ways wherever they decide. An error number is no punishment.
func mayPunish(filter []unix.SockFilter, number uint32) bool {
	type state struct {
		at          int
		accumulator uint32
		known       bool
	}
	seen := map[state]bool{}
	for open := []state{{}}; len(open) > 0; {
		s := open[len(open)-1]
		if open = open[:len(open)-1]; seen[s] || s.at >= len(filter) {
			continue
		}
		seen[s] = true
		step := filter[s.at]
		s.at++
		switch class := step.Code & 7; {
		case class == unix.BPF_RET:
			if step.Code != unix.BPF_RET|unix.BPF_K || !isLenient(step.K) {
				return true
			}
			continue
		case step.Code == unix.BPF_JMP|unix.BPF_JA:
			s.at += int(step.K)
		case class == unix.BPF_JMP:
			yes, no := s, s
			yes.at, no.at = s.at+int(step.Jt), s.at+int(step.Jf)
			if !s.known || step.Code&unix.BPF_X != 0 {
				open, s = append(open, yes), no
			} else if s = no; holds(step, s.accumulator) {
				s = yes
			}
		case step.Code == unix.BPF_LD|unix.BPF_W|unix.BPF_ABS && step.K == 0:
			s.accumulator, s.known = number, true
		case step.Code == unix.BPF_LD|unix.BPF_W|unix.BPF_ABS && step.K == 4:
			s.accumulator, s.known = auditArch, true
		default:
			s.accumulator, s.known = 0, false
		}
		open = append(open, s)
	}
	return false
}

func holds(jump unix.SockFilter, value uint32) bool {
	switch jump.Code & 0xf0 {
	case unix.BPF_JEQ:
		return value == jump.K
	case unix.BPF_JGT:
		return value > jump.K
	case unix.BPF_JGE:
		return value >= jump.K
	}
	return value&jump.K != 0
}

func isLenient(verdict uint32) bool {
	action := verdict & unix.SECCOMP_RET_ACTION_FULL
	return action == unix.SECCOMP_RET_ALLOW || action == unix.SECCOMP_RET_LOG || action == unix.SECCOMP_RET_ERRNO
}
