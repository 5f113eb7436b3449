// Package pprof reads and writes heap profiles in the formats of pprof.
package pprof

// The labels of a sample that say where it is from. `go tool pprof` selects by
// them with -tagfocus.
const (
	labelPID      = "pid"
	labelProc     = "proc" // tells apart the programs that one pid runs in turn
	labelProcess  = "process"
	labelThread   = "thread"
	labelHeap     = "heap"
	labelClass    = "class"
	labelEnded    = "ended"
	labelInterval = "interval"
)

// The types of sample, as Go's runtime names them.
const (
	allocObjects  = "alloc_objects"
	allocSpace    = "alloc_space"
	inuseObjects  = "inuse_objects"
	inuseSpace    = "inuse_space"
	residentSpace = "resident_space" // our own, for mappings
)

// exportComment marks our own files, whose addresses are those of the ELF files
// and not those of a process.
const exportComment = "written by memcensus"
