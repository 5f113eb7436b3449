package python

import (
	"encoding/binary"
	"io"
	"os"

	"github.com/memcensus/memcensus/internal/procfs"
)

const maxAddress = 1 << 56

var pageSize = uint64(os.Getpagesize())

// reader is the memory of a process, with its pagemap.
type reader struct {
	io.ReaderAt
	pagemap io.ReaderAt
}

// pages returns the state of count pages, or nil.
func (r reader) pages(address, count uint64) []procfs.Page {
	entries := make([]byte, wordSize*count)
	if _, err := r.pagemap.ReadAt(entries, int64(address%maxAddress/pageSize*wordSize)); err != nil {
		return nil
	}
	pages := make([]procfs.Page, count)
	for i := range pages {
		pages[i] = procfs.Page(binary.LittleEndian.Uint64(entries[wordSize*i:]))
	}
	return pages
}

// resident has zeros for the pages that are not in memory, since to read one would bring it in.
func (r reader) resident(address, size uint64) []byte {
	data, first := make([]byte, size), address/pageSize
	for i, page := range r.pages(address, (address%pageSize+size-1)/pageSize+1) {
		from, to := max(address, (first+uint64(i))*pageSize), min(address+size, (first+uint64(i)+1)*pageSize)
		if page.Present() && address < maxAddress {
			_, _ = r.ReadAt(data[from-address:to-address], int64(from))
		}
	}
	return data
}
