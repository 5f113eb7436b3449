package node

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/runtime/node/v8scan"
	"github.com/memcensus/memcensus/internal/target"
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

// readEventLoop finds the main thread's loop among the static variables, while the process runs on.
func readEventLoop(process target.Process) (eventLoop, error) {
	memory, err := v8scan.OpenMemory(process)
	if err != nil {
		return eventLoop{}, err
	}
	defer memory.Close()
	executable, executableErr := process.Executable()
	maps, err := process.Mappings()
	if err := cmp.Or(executableErr, err); err != nil {
		return eventLoop{}, err
	}
	for i := range maps {
		m, name := &maps[i], path.Base(maps[i].Path)
		mayHaveLibuv := strings.TrimSuffix(m.Path, target.DeletedSuffix) == executable.Path ||
			strings.HasPrefix(name, "libuv.so") || strings.HasPrefix(name, "libnode.so")
		if m.Perms&model.PermWrite == 0 || !mayHaveLibuv {
			continue
		}
		size := m.Size
		if next := i + 1; next < len(maps) && maps[next].Start == m.End() && maps[next].File.Inode == 0 {
			size += maps[next].Size // the variables that start as zero
		}
		statics := make([]byte, min(size, maxStaticBytes))
		n, _ := memory.ReadAt(statics, int64(m.Start)) // without the loop, the search fails below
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
		if inside > loopPoller && inside < min(loopSpan, uint64(handle)+1) &&
			int32At(statics, handle+handleType) == typeAsync {
			return handle - int(inside), true
		}
	}
	return 0, false
}

// listensFor walks a loop's handles in search of one for a signal.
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
		n, _ := memory.ReadAt(handle, int64(link-handleLink))
		if n < handleLink+wordBytes || wordAt(handle, handleLoop) != loop {
			break
		}
		if int32At(handle, handleType) == typeSignal && int32At(handle, handleSignal) == int32(signal) {
			return true, nil
		}
		link = wordAt(handle, handleLink)
	}
	return false, errLoopChurns
}

// wait says what the main thread is doing.
type wait int

const (
	// interruptible is a thread that runs, or is in Atomics.wait. V8 can interrupt both.
	interruptible wait = iota
	// idle is one that waits in its event loop, and so has no signal left to act on.
	idle
	// blocked is one in any other system call.
	blocked
)

func (l eventLoop) waitOf(pid int) wait {
	const numberAndArguments = 7
	switch call := strings.Fields(string(procfs.Text(pid, "syscall"))); {
	case len(call) < numberAndArguments || call[0] == strconv.Itoa(unix.SYS_FUTEX):
		return interruptible
	case call[1] == fmt.Sprintf("%#x", l.poller):
		return idle
	}
	return blocked
}
