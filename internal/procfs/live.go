package procfs

import (
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/memcensus/memcensus/internal/model"
)

// The functions of this file read a running process, for those who do so now and then. The Linux
// platform, which reads every process in every dump, keeps buffers of its own.

// Path returns the path of a file of a process or a thread.
func Path(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// MaxTextBytes bounds a read: a process can call any of its memory, however vast, its
// command line or its environment.
const MaxTextBytes = 16 << 20

// maxStatBytes is about twice the longest /proc/PID/stat.
const maxStatBytes = 2048

// Text returns a file of a process, up to MaxTextBytes, or nothing if it cannot be read.
func Text(pid int, name string) []byte {
	text, _ := ReadText(pid, name)
	return text
}

// ReadText is like Text, but returns the error if the file cannot be read.
func ReadText(pid int, name string) ([]byte, error) {
	file, err := os.Open(Path(pid, name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxTextBytes))
}

// ReadStat reads /proc/PID/stat. With an error it gives the zero Stat.
func ReadStat(pid int) (Stat, error) {
	// It is read before each look at a process's memory, and an os.File would double the cost.
	fd, err := syscall.Open(Path(pid, "stat"), syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return Stat{}, err
	}
	defer syscall.Close(fd) //nolint:errcheck // nothing was written
	var text [maxStatBytes]byte
	length, err := syscall.Read(fd, text[:])
	if err != nil {
		return Stat{}, err
	}
	return ParseStatIn(Path(pid, ""), text[:length])
}

// StatOf is like ReadStat, but drops the error. A process that is gone has the zero Stat.
func StatOf(pid int) Stat {
	stat, _ := ReadStat(pid)
	return stat
}

// StillRuns reports whether a process still runs the same program. That is false once it has been
// reaped or has called exec, whoever has its pid by then.
func StillRuns(proc model.ProcessInfo) bool {
	stat, err := ReadStat(proc.PID)
	return err == nil && stat.Runs(proc)
}

// Threads returns the ids of a process's threads, the oldest first, or nothing if it is gone.
func Threads(pid int) []int { return numbersIn(Path(pid, "task")) }

// numbersIn returns the names in a directory that are numbers, in the kernel's order.
func numbersIn(path string) []int {
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	return ParsePIDs([]byte(strings.Join(names, " ")))
}

// ReadAttributes reads /proc/PID/status. A process that is gone has no attributes.
func ReadAttributes(pid int) Attributes { return ParseAttributes(Text(pid, "status")) }

// ReadMaps returns the mappings of a process, without their counters.
func ReadMaps(pid int) ([]model.Mapping, error) { return readMapsFile(Path(pid, "maps")) }

// ReadMapsWithSizes is ReadMaps with the counters of each mapping, for which the kernel walks the page tables.
func ReadMapsWithSizes(pid int) ([]model.Mapping, error) { return readMapsFile(Path(pid, "smaps")) }

func readMapsFile(path string) ([]model.Mapping, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return new(MapsReader).Read(file, nil)
}

// SharesPIDs reports whether a process is in our own pid namespace.
func SharesPIDs(pid int) bool { return pid != 0 && ReadAttributes(pid).InnerPID() == 0 }

// Identify describes a process that may end before the recorder's polls have seen it.
func Identify(pid int) (model.ProcessInfo, error) {
	stat, err := ReadStat(pid)
	proc := model.ProcessInfo{
		Image: stat.Image(pid),
		PPID:  stat.PPID, StartTicks: stat.StartTicks, Name: stat.Name,
	}
	if command := Text(pid, "cmdline"); len(command) > 0 {
		proc.Args = strings.Split(strings.TrimRight(string(command), "\x00"), "\x00")
	}
	return proc, err
}

// AllPIDs returns every visible pid, in rising order.
func AllPIDs() []int { return slices.Sorted(slices.Values(numbersIn("/proc"))) }

// PIDAtDepth returns the pid by which a process is known so many pid namespaces below ours. It is
// false if the process has ended, or is not that deep.
func PIDAtDepth(pid, depth int) (int, bool) {
	if depth == 0 {
		return pid, true
	}
	if pids := ReadAttributes(pid).NamespacePIDs(); depth < len(pids) {
		return pids[depth], true
	}
	return 0, false
}
