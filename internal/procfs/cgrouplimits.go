package procfs

import (
	"io/fs"

	"github.com/memcensus/memcensus/internal/model"
)

// CgroupRoom is what one limit of one cgroup leaves.
type CgroupRoom struct {
	Path  string // of the cgroup
	File  string // that holds the limit
	Bytes int64
}

// Rooms returns what each limit of the cgroup and of its visible ancestors leaves. An
// ancestor's limit is held against its own usage, which includes the siblings'. Page
// cache counts as room, unless a process maps it.
func (l CgroupLocation) Rooms(hierarchy fs.FS) (rooms []CgroupRoom) {
	type limit struct{ file, usage string }
	// Above memory.high a process is not killed, but is slowed to a standstill.
	limits := []limit{{"memory.max", "memory.current"}, {"memory.high", "memory.current"}}
	prefix, mapped := "", "file_mapped"
	if l.Version == 1 {
		limits = []limit{
			{"memory.limit_in_bytes", "memory.usage_in_bytes"},
			{"memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes"},
		}
		prefix, mapped = "total_", "total_mapped_file"
	}
	for dir, name := range l.Ancestry() {
		read := func(file string) []byte { return readIn(hierarchy, dir, file) }
		stat := read("memory.stat")
		cache := keyed(stat, prefix+"inactive_file").OrZero() + keyed(stat, prefix+"active_file").OrZero()
		reclaimable := max(0, cache-keyed(stat, mapped).OrZero())
		add := func(file string, most model.Amount, usage string) {
			if used := parseScaled(read(usage), 1); most.IsKnown() {
				rooms = append(rooms, CgroupRoom{name, file, most.OrZero() - used.OrZero() + reclaimable})
			}
		}
		for _, limit := range limits {
			add(limit.file, parseScaled(read(limit.file), 1), limit.usage)
		}
		if dir == "." {
			// Version 1 also tells the tightest limit of the ancestors that are out of sight.
			add("hierarchical_memory_limit", keyed(stat, "hierarchical_memory_limit"), limits[0].usage)
		}
	}
	return rooms
}
