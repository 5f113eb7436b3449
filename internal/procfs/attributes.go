package procfs

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
)

// Attributes are the lines of /proc/PID/status, by key. Status has its memory counters.
type Attributes map[string]string

// ParseAttributes reads the text of /proc/PID/status.
func ParseAttributes(text []byte) Attributes {
	attributes := Attributes{}
	for line := range strings.Lines(string(text)) {
		if key, value, found := strings.Cut(line, ":"); found {
			attributes[key] = strings.TrimSpace(value)
		}
	}
	return attributes
}

// NamespacePIDs returns a process's pid in our namespace, and then in each one below.
func (a Attributes) NamespacePIDs() []int { return ParsePIDs([]byte(a["NSpid"])) }

// InnerPID returns a process's pid in its own namespace, or 0 if that is ours.
func (a Attributes) InnerPID() int {
	if pids := a.NamespacePIDs(); len(pids) > 1 {
		return pids[len(pids)-1]
	}
	return 0
}

// Catches reports whether the process has a handler for a signal.
func (a Attributes) Catches(signal syscall.Signal) bool {
	mask, _ := strconv.ParseUint(a["SigCgt"], 16, 64)
	return signal > 0 && mask&(1<<(signal-1)) != 0
}

// IDs are the four user ids of a process.
type IDs struct{ Real, Effective, Saved, Files int }

// Users returns the user ids, and whether the line was there.
func (a Attributes) Users() (IDs, bool) {
	var id [4]uint32
	_, err := fmt.Sscan(a["Uid"], &id[0], &id[1], &id[2], &id[3])
	return IDs{int(id[0]), int(id[1]), int(id[2]), int(id[3])}, err == nil
}
