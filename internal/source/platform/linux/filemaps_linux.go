package linux

import (
	"errors"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
)

// mapQuery is the kernel's struct procmap_query.
type mapQuery struct {
	size, queryFlags, address   uint64
	start, end, flags           uint64
	_, offset, inode            uint64
	major, minor, nameLength, _ uint32
	name, _                     uint64
}

const (
	procmapQuery = 0xc0686611

	mapWritable, mapShared     = 0x02, 0x08
	queryOrNext, queryFileOnly = 0x10, 0x20
)

// readFileMaps appends the mappings of a process that have a file behind them, with
// no sizes. Since Linux 6.11 the kernel can skip the others, which are most.
func (f *files) readFileMaps(path string, into []model.Mapping) ([]model.Mapping, error) {
	file, err := open(path, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.close()
	if f.name == nil {
		f.name = new([unix.PathMax]byte)
	}
	maps := into
	for address := uint64(0); ; {
		query := mapQuery{queryFlags: queryOrNext | queryFileOnly, address: address}
		err := query.ask(file, nil)
		// Only a file system without a device can be shared memory.
		if err == nil && query.major == 0 {
			err = query.ask(file, f.name)
		}
		if errors.Is(err, unix.ENOENT) {
			return maps, nil
		} else if err != nil {
			return f.maps.Read(file, into)
		}
		mapping := model.Mapping{
			Start: query.start, Size: query.end - query.start, Offset: query.offset,
			File: model.FileID{Device: unix.Mkdev(query.major, query.minor), Inode: query.inode},
			// As the text of maps has it.
			Path: strings.ReplaceAll(string(f.name[:max(query.nameLength, 1)-1]), "\n", `\012`),
		}
		if query.flags&mapWritable != 0 {
			mapping.Perms |= model.PermWrite
		}
		if query.flags&mapShared != 0 {
			mapping.Perms |= model.PermShared
		}
		maps, address = append(maps, mapping), query.end
	}
}

// ask fills in the query, and name unless that is nil. name is on the heap, so its
// address stays valid.
func (q *mapQuery) ask(file descriptor, name *[unix.PathMax]byte) error {
	q.size = uint64(unsafe.Sizeof(*q))
	if name != nil {
		q.name, q.nameLength = uint64(uintptr(unsafe.Pointer(name))), uint32(len(name))
	}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(file), procmapQuery, uintptr(unsafe.Pointer(q))); errno != 0 {
		return errno
	}
	return nil
}
