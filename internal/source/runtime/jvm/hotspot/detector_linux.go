package hotspot

import (
	"errors"
	"os"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
)

// fewestThreads is less than any JVM has once it runs. A child that a JVM has forked
// has its mappings, and one thread.
const fewestThreads = 6

// Detector tells whether the process of some dumps is a JVM, at next to no cost if it is not.
type Detector struct{ isJVM, hasLooked bool }

// IsJVM reads a process's mappings once. A JVM that is loaded later shows in those
// of a detailed dump.
func (d *Detector) IsJVM(proc model.ProcessInfo, sample *model.ProcessSample) bool {
	if threads, known := sample.ThreadCount.Get(); known && threads < fewestThreads {
		return false
	}
	maps := sample.Maps
	if len(maps) == 0 && !d.hasLooked {
		maps, _ = procfs.ReadMaps(proc.PID)
	}
	d.isJVM, d.hasLooked = d.isJVM || IsJVM(maps), true
	return d.isJVM
}

// RunsJVM looks at a process afresh. One that we may not look at goes by its name, so
// that Open gets to say why.
func RunsJVM(proc model.ProcessInfo) bool {
	stat, err := procfs.ReadStat(proc.PID)
	if err != nil || stat.Forked() && stat.ThreadCount < fewestThreads {
		return false
	}
	maps, err := procfs.ReadMaps(proc.PID)
	return IsJVM(maps) || errors.Is(err, os.ErrPermission) && stat.Name == "java"
}
