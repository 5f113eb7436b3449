package harness

import (
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/internal/units"
)

// Usage returns a size from /proc/PID/status, such as VmData.
func Usage(t testing.TB, pid int, key string) int64 {
	t.Helper()
	bytes, err := units.ParseBytes(procfs.ReadAttributes(pid)[key])
	if err != nil {
		t.Fatal(key, err)
	}
	return bytes
}

// LeaveRoom sets RLIMIT_DATA or RLIMIT_AS of a process to what it uses and some more.
func LeaveRoom(t testing.TB, pid, resource int, room int64) {
	t.Helper()
	used := Usage(t, pid, map[int]string{unix.RLIMIT_DATA: "VmData", unix.RLIMIT_AS: "VmSize"}[resource])
	for resource, most := range map[int]uint64{unix.RLIMIT_CORE: 0, resource: uint64(used + room)} {
		if err := unix.Prlimit(pid, resource, &unix.Rlimit{Cur: most, Max: unix.RLIM_INFINITY}, nil); err != nil {
			t.Fatal(err)
		}
	}
}

var neededRoom = regexp.MustCompile(`may need (\S+ \S+) more`)

// DumpWithLeastRoom raises a limit to just what each refusal asks for, until `heap PID` goes
// ahead. It fails unless that is refused at first, and then writes the dump.
func DumpWithLeastRoom(t testing.TB, pid, resource int) {
	t.Helper()
	const firstRoom, mostTries = 12 * MiB, 5
	dir := t.TempDir()
	for room, tries := int64(firstRoom), 0; ; tries++ {
		LeaveRoom(t, pid, resource, room)
		// Reading the dump is no part of this.
		result := Try(t, Command(t, "heap", strconv.Itoa(pid), "-o", dir, "--max-memory", "1K"))
		needed := neededRoom.FindStringSubmatch(result.Stderr)
		if needed == nil || tries == mostTries {
			if tries == 0 || !strings.Contains(result.Stderr, "Wrote ") {
				t.Fatalf("with room for %s: %s", units.Bytes(room), result.Stderr)
			}
			return
		}
		Says(t, result.Stderr, "--ignore-headroom")
		room, _ = units.ParseBytes(needed[1])
		room += room / 100 // the size is rounded
	}
}

// ExpectNoEntryAtLimits puts a process of an ordinary user at each limit in turn that its
// listener's thread would pass, and checks that it is not entered.
func ExpectNoEntryAtLimits(t testing.TB, pid int) {
	t.Helper()
	// Root may lack the capability to change another user's limits.
	setLimit := func(option, soft string) string {
		prlimit := func(args ...string) string {
			return Run(t, Unprivileged(exec.Command(testenv.Program(t, "prlimit"), append(args, "--pid", strconv.Itoa(pid))...))).Stdout
		}
		before := prlimit(option, "--noheadings", "--output", "SOFT")
		prlimit(option + "=" + soft + ":")
		return strings.TrimSpace(before)
	}
	for _, limit := range []struct{ option, soft, name string }{
		{"--nproc", "1", "(ulimit -u)"}, {"--nofile", "4", "(ulimit -n)"}, {"--data", "1000000", "(ulimit -d)"},
	} {
		before := setLimit(limit.option, limit.soft)
		Says(t, Try(t, Command(t, "heap", strconv.Itoa(pid), "-o", Dir(t), "--ignore-headroom")).Stderr, limit.name)
		setLimit(limit.option, before)
	}
}
