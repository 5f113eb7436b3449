//go:build amd64 || arm64

package inject

import "golang.org/x/sys/unix"

// mayPunish runs a filter on a system call whose arguments are unknown, taking both ways
// wherever they decide. An error number is no punishment, unless the call must succeed.
func mayPunish(filter []unix.SockFilter, number uint32, mustSucceed bool) bool {
	type state struct {
		at          int
		accumulator uint32
		known       bool
	}
	seen := map[state]bool{}
	for open := []state{{}}; len(open) > 0; {
		s := open[len(open)-1]
		open = open[:len(open)-1]
		if seen[s] || s.at >= len(filter) {
			continue
		}
		seen[s] = true
		step := filter[s.at]
		s.at++
		switch class := step.Code & 7; {
		case class == unix.BPF_RET:
			if step.Code != unix.BPF_RET|unix.BPF_K || !isLenient(step.K, mustSucceed) {
				return true
			}
			continue
		case step.Code == unix.BPF_ALU|unix.BPF_DIV|unix.BPF_X:
			return true // dividing by zero kills
		case step.Code == unix.BPF_JMP|unix.BPF_JA:
			s.at += int(step.K)
		case class == unix.BPF_JMP:
			yes, no := s, s
			yes.at, no.at = s.at+int(step.Jt), s.at+int(step.Jf)
			s = no
			if !s.known || step.Code&unix.BPF_X != 0 {
				open = append(open, yes)
			} else if holds(step, s.accumulator) {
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

func isLenient(verdict uint32, mustSucceed bool) bool {
	switch verdict & unix.SECCOMP_RET_ACTION_FULL {
	case unix.SECCOMP_RET_ALLOW, unix.SECCOMP_RET_LOG:
		return true
	case unix.SECCOMP_RET_ERRNO:
		// An error number of 0 feigns a success.
		return !mustSucceed && verdict&unix.SECCOMP_RET_DATA != 0
	}
	return false
}
