package linux

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/procfs"
)

// pagemapChunk is the number of entries read at once. The target's mappings are
// locked during a read, so it is kept short.
const pagemapChunk = 4096

// maxPagemapBytes bounds the addresses that one question may walk: a sparse
// mapping can span terabytes.
const maxPagemapBytes = 64 << 30

type pagemap struct {
	file   descriptor
	buffer [8 * pagemapChunk]byte
	walked uint64
}

func openPagemap(dir string) (*pagemap, error) {
	file, err := open(dir+"/pagemap", unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	return &pagemap{file: file}, nil
}

// walk calls visit for each page that [start, end) touches, and reports whether
// it got through.
func (p *pagemap) walk(start, end uint64, visit func(address uint64, page procfs.Page)) bool {
	size := uint64(pageSize)
	p.walked += end - start
	if p.walked > maxPagemapBytes {
		return false
	}
	for page, last := start/size, (end+size-1)/size; page < last; {
		entries := p.buffer[:8*min(last-page, pagemapChunk)]
		if _, err := p.file.ReadAt(entries, int64(8*page)); err != nil {
			return false
		}
		for ; len(entries) > 0; entries, page = entries[8:], page+1 {
			visit(page*size, procfs.Page(binary.NativeEndian.Uint64(entries)))
		}
	}
	return true
}
