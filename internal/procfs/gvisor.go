package procfs

import (
	"bytes"
	"os"
	"sync"

	"github.com/memcensus/memcensus/internal/model"
)

// IsGVisor reports whether the kernel is gVisor's. Its /proc has no page faults, no high-water marks
// and no pagemap, and its sizes count a shared page in full for each process.
var IsGVisor = sync.OnceValue(func() bool {
	if _, err := os.Stat("/proc/sentry-meminfo"); err == nil {
		return true
	}
	// Releases that lack that file claim this date.
	version, _ := os.ReadFile("/proc/version")
	return bytes.Contains(version, []byte("#1 SMP Sun Jan 10 15:06:54 PST 2016"))
})

// ParseStatIn is ParseStat for the text from a running process's folder. Under gVisor, which prints zeros
// for most fields, it derives those that tell programs apart.
func ParseStatIn(dir string, text []byte) (Stat, error) {
	stat, err := ParseStat(text)
	if err != nil || !IsGVisor() {
		return stat, err
	}
	// This address on the stack is chosen at random by exec and kept by fork, as StartStack is.
	stackOf := func(path string) uint64 {
		vector, _ := os.ReadFile(path)
		return AuxValue(vector, AuxRandom)
	}
	stat.IsDerived, stat.StartCode, stat.StartStack = true, 1, stackOf(dir+"/auxv")
	if stat.StartStack != 0 && stat.StartStack == stackOf(Path(stat.PPID, "auxv")) {
		stat.Flags |= flagForkedNoExec
	}
	return stat, nil
}

// SandboxMemory returns what all processes of a gVisor sandbox hold, with each page counted once, and the part
// of that in tmpfs files. The text is that of /proc/meminfo.
func SandboxMemory(text []byte) (total, inFiles model.Amount) {
	for line := range bytes.Lines(text) {
		switch key, value := cutKey(line); string(key) {
		case "AnonPages":
			total = parseKiB(value)
		case "Shmem":
			inFiles = parseKiB(value)
		}
	}
	return total, inFiles
}
