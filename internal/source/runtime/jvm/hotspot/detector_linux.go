package hotspot

import (
	"errors"
	"os"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target"
)

// fewestThreads is less than any JVM has once it runs. A child that a JVM has forked
// has its mappings, and one thread.
const fewestThreads = 6

// ErrNotJVM reports a process that has not loaded a JVM.
var ErrNotJVM = errors.New("it is not a JVM")

// findLibrary returns the first mapping of libjvm.so, or nil.
func findLibrary(maps []model.Mapping) *model.Mapping {
	for path, first := range target.Modules(maps) {
		if strings.HasSuffix(path, "/libjvm.so") {
			return first
		}
	}
	return nil
}

// Detector tells whether the process of some dumps is a JVM, at next to no cost if it is not.
type Detector struct{ isJVM, hasLooked bool }

// IsJVM reports whether the process has been seen to be one. It reads the mappings only once: a JVM
// that is loaded later shows in those of a detailed dump.
func (d *Detector) IsJVM(process target.Process, sample *model.ProcessSample) bool {
	if threads, known := sample.ThreadCount.Get(); known && threads < fewestThreads {
		return false
	}
	maps := sample.Maps
	if len(maps) == 0 && !d.hasLooked {
		maps, _ = process.Mappings()
	}
	d.isJVM, d.hasLooked = d.isJVM || findLibrary(maps) != nil, true
	return d.isJVM
}

// RunsJVM looks afresh whether a process is a JVM. One that we may not look at goes by its name,
// so that Open gets to say why.
func RunsJVM(process target.Process) bool {
	stat, err := procfs.ReadStat(process.Info().PID)
	if err != nil || stat.Forked() && stat.ThreadCount < fewestThreads {
		return false
	}
	maps, err := process.Mappings()
	return findLibrary(maps) != nil || errors.Is(err, os.ErrPermission) && stat.Name == "java"
}
