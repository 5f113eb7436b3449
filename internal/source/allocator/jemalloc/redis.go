package jemalloc

import (
	"slices"

	"github.com/memcensus/memcensus/internal/source/allocator"
	"github.com/memcensus/memcensus/internal/target"
)

// redis is what a Redis or Valkey server can do about its free memory. It is zero for other programs.
type redis struct {
	canPurge, canDefragment bool
	// defragSetting is the address of the value of activedefrag, or 0 if that is unknown.
	defragSetting uint64
}

func examineRedis(process target.Process, w *walk) *redis {
	program, err := target.OpenProgram(process)
	if err != nil {
		return &redis{}
	}
	defer program.Close()
	if _, isRedis := program.Lookup("zmalloc_used_memory"); !isRedis {
		return &redis{}
	}
	// A server that was built for another allocator has the command, but does not call jemalloc.
	found := findConstants(program,
		"activedefrag\x00", "Active defragmentation cannot be enabled", "stats.allocated\x00")
	settingNames, refusals, statistics := found[0], found[1], found[2]
	return &redis{
		canPurge: statistics != nil, canDefragment: settingNames != nil && refusals == nil,
		defragSetting: findSetting(program, w, settingNames),
	}
}

// findSetting returns the address of a setting's value, given those of its name. In the table of settings a
// pointer to the name is followed by some to functions, and then by one into the variable "server".
func findSetting(program *target.Module, w *walk, names []uint64) uint64 {
	const tableReach, rowReach, serverReach = 64 << 10, 16 * wordSize, 64 << 10
	server, hasServer := program.Lookup("server")
	table, hasTable := program.Lookup("static_configs")
	if !hasTable {
		table, hasTable = program.Lookup("configs")
	}
	if !hasServer || !hasTable {
		return 0
	}
	data, err := w.At(table, tableReach+rowReach)
	if err != nil {
		return 0
	}
	for row := 0; row < tableReach; row += wordSize {
		if !slices.Contains(names, allocator.Word(data, row)) {
			continue
		}
		for at := row; at < row+rowReach; at += wordSize {
			if value := allocator.Word(data, at); value-server < serverReach {
				return value
			}
		}
	}
	return 0
}

func (r *redis) adviseCompaction(w *walk) string {
	switch {
	case !r.canDefragment:
		return "this server was built without activedefrag, so only new keys of the same sizes or a restart reclaim it"
	case r.isDefragmenting(w):
		return "activedefrag is on, and compacts it above active-defrag-ignore-bytes and its threshold"
	}
	return "CONFIG SET activedefrag yes compacts it, once it exceeds active-defrag-ignore-bytes"
}

func (r *redis) isDefragmenting(w *walk) bool {
	const settingSize = 4
	setting, err := w.At(r.defragSetting, settingSize)
	return r.defragSetting != 0 && err == nil && allocator.HalfWord(setting, 0) != 0
}
