package tracker

import (
	"unique"

	"github.com/memcensus/memcensus/internal/format/hprof"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

const (
	// maxDepth bounds a stack whose keys each stand for many functions.
	maxDepth = 1024
	// maxKeyedFrames bounds the functions of one process's recent keys.
	maxKeyedFrames = 1 << 20
	// maxNameBytes bounds the names of all processes' managed functions.
	maxNameBytes = 128 << 20
)

// managedKeys holds the locations, innermost first, that each managed key of a process stands for.
// Code is compiled and moved all the time, so keys age as the hashes of stacks do.
type managedKeys struct {
	recent, older map[uint64][]uint32
	frames        int // of recent
}

func (k *managedKeys) define(t *Tracker, frame wire.ManagedFrame) {
	if k.recent == nil || k.frames >= maxKeyedFrames {
		k.recent, k.older, k.frames = map[uint64][]uint32{}, k.recent, 0
	}
	// A key is sent again by a shim that has forgotten it, and by threads that meet it at once.
	inner := k.find(frame.Key)
	if frame.Depth != len(inner) || frame.Depth >= maxDepth || t.nameBytes >= maxNameBytes {
		return
	}
	// A JVM's names are in its modified UTF-8.
	line := model.Line{Function: hprof.DecodeName(frame.Function), File: hprof.DecodeName(frame.File), Number: frame.Line}
	before := t.stacks.Locations()
	k.recent[frame.Key] = append(inner, t.stacks.Index(location{managed: unique.Make(line)}))
	k.frames++
	if t.stacks.Locations() > before {
		t.nameBytes += len(line.Function) + len(line.File)
	}
}

// appendFrames adds a key's functions to a stack. A key that is not known counts as generated code.
func (k *managedKeys) appendFrames(stack []uint32, key uint64) []uint32 {
	functions := k.find(key)
	if functions == nil {
		return append(stack, 0)
	}
	return append(stack, functions[:min(len(functions), max(maxDepth-len(stack), 0))]...)
}

func (k *managedKeys) find(key uint64) []uint32 {
	functions := k.recent[key]
	if functions == nil && k.older[key] != nil {
		functions = k.older[key]
		k.recent[key] = functions
		k.frames += len(functions)
	}
	return functions
}
