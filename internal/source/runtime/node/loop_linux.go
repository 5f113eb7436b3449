package node

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
)

// The layout of libuv's loops and handles, which is fixed for all of libuv 1 on
// 64-bit Linux.
const (
	loopHandles = 16 // the head of a circular list
	loopPoller  = 64
	// loopSpan is more than a loop's size.
	loopSpan = 1024

	handleLoop   = 8
	handleType   = 16
	handleLink   = 32
	handleSignal = 104 // 0 unless it listens
	handleBytes  = 112

	typeAsync  = 1
	typeSignal = 16
)

const (
	maxHandles     = 1 << 20
	maxStaticBytes = 16 << 20
)

var (
	errNoLoop     = errors.New("its event loop was not found")
	errLoopChurns = errors.New("its event loop kept changing while it was read")
)

// eventLoop is what the main thread's loop says about a signal's fate.
type eventLoop struct {
	poller int // its epoll descriptor
	// takesSignal is true if the program listens for SIGUSR1, which then goes to its
	// handler and not to the inspector.
	takesSignal bool
}

// readEventLoop does not stop the process.
func readEventLoop(pid int) (eventLoop, error) {
	memory, err := os.Open(procfs.Path(pid, "mem"))
	if err != nil {
		return eventLoop{}, err
	}
	defer func() { _ = memory.Close() }()
	executable, _ := os.Readlink(procfs.Path(pid, "exe"))
	maps, _ := new(procfs.MapsReader).Read(bytes.NewReader(procfs.Text(pid, "maps")), nil)
	for i := range maps {
		m, name := &maps[i], path.Base(maps[i].Path)
		if m.Perms&model.PermWrite == 0 || m.Path != executable && !strings.HasPrefix(name, "libuv.so") && !strings.HasPrefix(name, "libnode.so") {
			continue
		}
		size := m.Size
		if next := i + 1; next < len(maps) && maps[next].Start == m.End() && maps[next].File.Inode == 0 {
			size += maps[next].Size // the variables that start as zero
		}
		statics := make([]byte, min(size, maxStaticBytes))
		n, _ := memory.ReadAt(statics, int64(m.Start))
		if offset, ok := findLoop(statics[:n], m.Start); ok {
			loop := eventLoop{poller: int(int32At(statics, offset+loopPoller))}
			loop.takesSignal, err = listensFor(memory, m.Start+uint64(offset), unix.SIGUSR1)
			return loop, err
		}
	}
	return eventLoop{}, errNoLoop
}

func wordAt(data []byte, offset int) uint64 { return binary.NativeEndian.Uint64(data[offset:]) }
func int32At(data []byte, offset int) int32 { return int32(binary.NativeEndian.Uint32(data[offset:])) }

// findLoop returns the offset of libuv's default loop among the variables at base.
// A loop is known by the handle inside it that points back at it.
func findLoop(statics []byte, base uint64) (offset int, ok bool) {
	for handle := 0; handle+handleBytes <= len(statics); handle += wordBytes {
		inside := base + uint64(handle) - wordAt(statics, handle+handleLoop)
		if inside > loopPoller && inside < min(loopSpan, uint64(handle)+1) && int32At(statics, handle+handleType) == typeAsync {
			return handle - int(inside), true
		}
	}
	return 0, false
}

func listensFor(memory io.ReaderAt, loop uint64, signal unix.Signal) (bool, error) {
	handle := make([]byte, handleBytes)
	head := loop + loopHandles
	if _, err := memory.ReadAt(handle[:wordBytes], int64(head)); err != nil {
		return false, errLoopChurns
	}
	link := wordAt(handle, 0)
	for range maxHandles {
		if link == head {
			return false, nil
		}
		// Some handles are shorter, and may end their mapping.
		if n, _ := memory.ReadAt(handle, int64(link-handleLink)); n < handleLink+wordBytes || wordAt(handle, handleLoop) != loop {
			break
		}
		if int32At(handle, handleType) == typeSignal && int32At(handle, handleSignal) == int32(signal) {
			return true, nil
		}
		link = wordAt(handle, handleLink)
	}
	return false, errLoopChurns
}
