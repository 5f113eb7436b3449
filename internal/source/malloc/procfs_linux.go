package malloc

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// stat is the little that we need of /proc/PID/stat.
type stat struct {
	state         byte
	ppid, threads int
	forked        bool
	startStack    uint64 // 0 if we may not know it
}

// isDead is false for a process that has lost only its main thread.
func (s stat) isDead() bool { return (s.state == 'Z' || s.state == 'X') && s.threads <= 1 }

func readStat(pid int) (stat, error) {
	const forkedWithoutExec = 0x40
	text, err := os.ReadFile(procPath(pid, "stat"))
	if err != nil {
		return stat{}, err
	}
	// The name, which is field 2, may hold anything.
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	if len(fields) < 26 {
		return stat{}, fmt.Errorf("pid %d: stat is cut short", pid)
	}
	field := func(number int) uint64 {
		value, _ := strconv.ParseUint(fields[number-3], 10, 64)
		return value
	}
	return stat{
		state: fields[0][0], ppid: int(field(4)), forked: field(9)&forkedWithoutExec != 0,
		threads: int(field(20)), startStack: field(28),
	}, nil
}

// innerPID returns the pid of a process in its own namespace, or 0 if that is ours.
func innerPID(pid int) int {
	status, _ := os.ReadFile(procPath(pid, "status"))
	_, rest, _ := strings.Cut(string(status), "\nNSpid:")
	line, _, _ := strings.Cut(rest, "\n")
	pids := strings.Fields(line)
	if len(pids) < 2 {
		return 0
	}
	inner, _ := strconv.Atoi(pids[len(pids)-1])
	return inner
}

// allPIDs returns the pids in rising order.
func allPIDs() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids
}

// mappedPath returns the full path of the file with this base name that is
// mapped at start, or "".
func mappedPath(pid int, start uint64, base string) string {
	maps, _ := os.ReadFile(procPath(pid, "maps"))
	_, rest, _ := strings.Cut(string(maps), fmt.Sprintf("\n%08x-", start))
	line, _, _ := strings.Cut(rest, "\n")
	_, path, _ := strings.Cut(strings.TrimSuffix(line, " (deleted)"), " /")
	if path == "" || filepath.Base(path) != base {
		return ""
	}
	return "/" + path
}
