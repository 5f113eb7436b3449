//go:build amd64 || arm64

package inject

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestDenialNamesTheCauseAndTheFix(t *testing.T) {
	for _, c := range []struct {
		scope        string
		ours         int
		theirs, want string
	}{
		{"", 1000, "33", "another user; run as root"},
		{"1", 1000, "33", "another user; run as root"},
		{"1", 1000, "1000", "ptrace_scope is 1; run as root, or set that to 0"},
		{"2", 1000, "1000", "ptrace_scope is 2"},
		{"3", 0, "0", "memcensus run --heap"},
		{"1", 0, "33", "CAP_SYS_PTRACE"},
		{"0", 1000, "1000", "asked not to be traced; run as root"},
	} {
		if got := denial(c.scope, c.ours, []string{c.theirs, c.theirs}).Error(); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestFilterIsJudgedByWhatItCouldDo(t *testing.T) {
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	skipUnless := func(value uint32, count uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: value, Jf: count}
	}
	verdict := func(action uint32) unix.SockFilter { return unix.SockFilter{Code: unix.BPF_RET, K: action} }
	filter := []unix.SockFilter{
		load(4), skipUnless(auditArch, 9),
		load(0),
		skipUnless(unix.SYS_READ, 1), verdict(unix.SECCOMP_RET_ALLOW),
		skipUnless(unix.SYS_OPENAT, 1), verdict(unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)),
		skipUnless(unix.SYS_MMAP, 3), load(32), skipUnless(unix.PROT_READ, 1), verdict(unix.SECCOMP_RET_ALLOW),
		verdict(unix.SECCOMP_RET_TRAP),
	}
	for number, want := range map[uint32]bool{unix.SYS_READ: false, unix.SYS_OPENAT: false, unix.SYS_MMAP: true, unix.SYS_BRK: true} {
		if got := mayPunish(filter, number, false); got != want {
			t.Errorf("system call %d: got %v", number, got)
		}
	}
}
