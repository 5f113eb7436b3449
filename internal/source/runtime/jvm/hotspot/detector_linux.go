package hotspot

import (
	"errors"
	"os"
	"sync"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
)

// fewestThreads is less than any JVM has once it runs. A child that a JVM has forked
// has its mappings, and one thread.
const fewestThreads = 6

// Detector tells the JVMs in a dump from other processes, at next to no cost for
// those. It is safe for concurrent use.
type Detector struct {
	isJVM sync.Map // by model.ProcID
}

// IsJVM reads a process's mappings once. A JVM that is loaded later shows in those
// of a detailed dump.
func (d *Detector) IsJVM(proc model.ProcessInfo, kernel *model.ProcessSample) bool {
	if threads, known := kernel.ThreadCount.Get(); known && threads < fewestThreads {
		return false
	}
	verdict, isKnown := d.isJVM.Load(proc.ID)
	maps := kernel.Maps
	switch {
	case verdict == true:
		return true
	case len(maps) == 0 && isKnown:
		return false
	case len(maps) == 0:
		maps, _ = procfs.ReadMaps(proc.PID)
	}
	found := IsJVM(maps)
	d.isJVM.Store(proc.ID, found)
	return found
}

// Forget drops a process that has ended.
func (d *Detector) Forget(proc model.ProcessInfo) { d.isJVM.Delete(proc.ID) }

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
