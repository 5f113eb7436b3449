package jvm

import (
	"encoding/binary"
	"os"

	"github.com/memcensus/memcensus/internal/procfs"
)

// maxCountedBytes is the mark bitmap of a heap of a tebibyte.
const maxCountedBytes = 16 << 30

// countResident measures a part of a mapping, where the kernel has merged it with its
// neighbour. What cannot be read counts as absent, and so stays unattributed.
func countResident(pid int, start, size uint64) (bytes int64) {
	pagemap, err := os.Open(procfs.Path(pid, "pagemap"))
	if err != nil {
		return 0
	}
	defer pagemap.Close()
	pageSize := uint64(os.Getpagesize())
	var buffer [4096]byte // small, because the target's mappings are locked while it is filled
	for page, end := start/pageSize, (start+min(size, maxCountedBytes))/pageSize; page < end; {
		entries := buffer[:8*min(end-page, uint64(len(buffer)/8))]
		if _, err := pagemap.ReadAt(entries, int64(8*page)); err != nil {
			break
		}
		for ; len(entries) > 0; entries, page = entries[8:], page+1 {
			if procfs.Page(binary.NativeEndian.Uint64(entries)).Populated() {
				bytes += int64(pageSize)
			}
		}
	}
	return bytes
}
