package inject

import (
	"fmt"
	"slices"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/procfs"
)

const (
	// maxVectors is IOV_MAX, and maxTransfer the most that one call moves.
	maxVectors  = 1024
	maxTransfer = 0x7ffff000

	// The layout of the code that finishes a transfer.
	finisherBytes = 128
	finisherCall  = 2 // the address after its system call
)

// copyFinisher is written in assembly, beside the finisher.
//
//go:noescape
func copyFinisher(to *[finisherBytes]byte)

// remainder is what is left of a blocking read or write that the stop cut short. That happens to a
// thread that was running when it was seen, and was in such a call by the time that it stopped.
type remainder struct {
	call systemCall
	// vectors take the place of the call's own, if it has any. So does message.
	vectors []vector
	message *message
}

type vector struct{ Base, Length uint64 }

// message is the kernel's msghdr.
type message struct {
	Name, NameLength, Vectors, VectorCount, Control, ControlLength, Flags uint64
}

// findRemainder returns nil unless the call would have gone on after moving done bytes.
func (t *tracee) findRemainder(done int64) *remainder {
	if done <= 0 || done >= maxTransfer {
		return nil
	}
	rest := &remainder{call: t.call}
	a := &rest.call.arguments
	var isLeft bool
	switch t.call.number {
	case unix.SYS_GETRANDOM:
		isLeft = advance(&a[0], &a[1], uint64(done))
	case unix.SYS_READ, unix.SYS_WRITE, unix.SYS_SENDTO, unix.SYS_RECVFROM:
		isLeft = advance(&a[1], &a[2], uint64(done))
	case unix.SYS_SENDFILE:
		isLeft = advance(new(uint64), &a[3], uint64(done))
	case unix.SYS_READV, unix.SYS_WRITEV:
		rest.vectors = t.process.vectorsAfter(a[1], a[2], uint64(done))
		isLeft = len(rest.vectors) > 0
	case unix.SYS_SENDMSG, unix.SYS_RECVMSG:
		// Control data went with the first byte. A receiver's buffer for it has had its length overwritten.
		var m message
		if t.process.read(a[1], &m) && (t.call.number == unix.SYS_SENDMSG || m.Control == 0) {
			rest.message, rest.vectors = &message{}, t.process.vectorsAfter(m.Vectors, m.VectorCount, uint64(done))
			isLeft = len(rest.vectors) > 0
		}
	}
	if !isLeft || !t.waitsForAll() {
		return nil
	}
	return rest
}

func advance(address, length *uint64, done uint64) (isLeft bool) {
	if done >= *length {
		return false
	}
	*address, *length = *address+done, *length-done
	return true
}

func (p *process) vectorsAfter(address, count, done uint64) []vector {
	vectors := make([]vector, min(count, maxVectors))
	if !p.read(address, vectors) {
		return nil
	}
	for i := range vectors {
		if v := &vectors[i]; advance(&v.Base, &v.Length, done) {
			return vectors[i:]
		}
		done -= vectors[i].Length
	}
	return nil
}

// waitsForAll reports whether the call returns less than was asked only for a signal, an error or an end.
func (t *tracee) waitsForAll() bool {
	const memoryDevices = 1 // /dev/zero and /dev/urandom among them
	c := t.call
	if c.number == unix.SYS_GETRANDOM {
		return true
	}
	descriptor := int32(c.arguments[0])
	var file unix.Stat_t
	info := procfs.ParseAttributes(procfs.Text(t.tid, fmt.Sprint("fdinfo/", descriptor)))
	mode, err := strconv.ParseUint(info["flags"], 8, 64)
	if err != nil || mode&unix.O_NONBLOCK != 0 ||
		unix.Stat(procfs.Path(t.tid, fmt.Sprint("fd/", descriptor)), &file) != nil {
		return false
	}
	kind := file.Mode & unix.S_IFMT
	switch c.number {
	case unix.SYS_READ, unix.SYS_READV:
		return kind == unix.S_IFCHR && unix.Major(file.Rdev) == memoryDevices
	case unix.SYS_RECVFROM, unix.SYS_RECVMSG:
		flags := c.arguments[receives[c.number]] & (unix.MSG_WAITALL | unix.MSG_DONTWAIT | unix.MSG_PEEK)
		return flags == unix.MSG_WAITALL && t.process.isStream(int(descriptor))
	case unix.SYS_SENDTO:
		return c.arguments[3]&unix.MSG_DONTWAIT == 0
	case unix.SYS_SENDMSG:
		return c.arguments[2]&unix.MSG_DONTWAIT == 0
	case unix.SYS_SENDFILE:
		return kind != unix.S_IFIFO // a pipe takes what fits
	}
	// A plain file takes less only if the disk is full or a limit is reached.
	return kind == unix.S_IFIFO || kind == unix.S_IFSOCK || kind == unix.S_IFCHR
}

func (p *process) isStream(descriptor int) bool {
	socket, err := p.copyDescriptor(descriptor)
	if err != nil {
		return false
	}
	defer unix.Close(socket)
	kind, _ := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_TYPE)
	return kind == unix.SOCK_STREAM
}

// continueTransfer leaves the thread about to make the rest of its call, in a page of code that adds
// the two results up and unmaps itself. The call may take any time, and needs no tracer.
func (t *tracee) continueTransfer() {
	var finisher [finisherBytes]byte
	copyFinisher(&finisher)
	needs := []int{unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_RT_SIGRETURN}
	if _, ok := t.process.stackTop(t); !ok || slices.ContainsFunc(needs, t.mayBePunished) {
		return
	}
	e := t.process.newExecution(t, &job{scratch: finisher[:]})
	if e.saveThread() != nil {
		return
	}
	if e.mapScratch() != nil {
		return // it goes back through the frame
	}
	regs, rest := t.regs, t.remainder
	if rest.vectors != nil {
		vectorsAt, count := e.push(encode(rest.vectors), 16), uint64(len(rest.vectors))
		if rest.message == nil {
			rest.call.arguments[1], rest.call.arguments[2] = vectorsAt, count
		} else {
			rest.call.arguments[1] = e.push(encode(message{Vectors: vectorsAt, VectorCount: count}), 16)
		}
	}
	for i, register := range arguments(&regs) {
		*register = rest.call.arguments[i]
	}
	setOrders(&regs, e.pushOrders())
	if e.fillScratch() != nil {
		return
	}
	regs.Rip, regs.Rsp = e.orders.Scratch+finisherCall, e.sp
	t.regs, t.seen = regs, sighting{}
	t.markInterrupted()
	e.restoreThread()
}

// frameResult is where the finisher adds its result.
const frameResult = unsafe.Offsetof(signalFrame{}.Rax) //nolint:unused // the assembly uses it
