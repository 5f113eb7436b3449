package symbol

import (
	"os"

	"github.com/memcensus/memcensus/internal/symbol/buildid"
	"github.com/memcensus/memcensus/internal/symbol/elffile"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// place is a path as seen from a root directory, which is ours if empty.
type place struct {
	root, path string
	// vouched is true if the kernel or our user named it, and not the process.
	vouched bool
}

// object is an open ELF file: a program, a library or a debug file.
type object struct {
	*elffile.File
	handle   *os.File
	identity identity
}

// identity tells files apart, and the contents that one file has in turn.
type identity struct {
	device, inode  uint64
	size, modified int64
}

// openObject returns nil unless there is a readable ELF file at the place.
func openObject(at place, memory *elffile.Budget) *object {
	handle, err := untrusted.Open(at.root, at.path)
	if err != nil {
		return nil
	}
	file, err := elffile.New(handle, memory)
	if err != nil {
		handle.Close()
		return nil
	}
	return &object{File: file, handle: handle, identity: identify(handle)}
}

func identify(handle *os.File) identity {
	info, err := handle.Stat()
	if err != nil {
		return identity{}
	}
	id := identity{size: info.Size(), modified: info.ModTime().UnixNano()}
	id.device, id.inode = fileNumbers(info)
	return id
}

// overwritten reports whether the file now holds another build. An open
// descriptor protects against rm and mv, but not against cp.
func (o *object) overwritten() bool {
	return identify(o.handle) != o.identity && (o.BuildID == "" || buildid.Read(o.handle) != o.BuildID)
}

func (o *object) close() error { return o.handle.Close() }
