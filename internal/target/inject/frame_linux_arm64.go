package inject

import (
	"encoding/binary"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	errInMatrixCode = notNow("it kept using the matrix extension")
	errLongVectors  = notNow("it kept using vectors of over 512 bits")

	// A record's first word is its mark and then its size.
	vectorsMark, vectorsBytes = 0x46508001, 528
	scalableMark              = 0x53564501
	// headerBytes precede the registers, in a record and in a set of ptrace alike.
	headerBytes = 16
	recordsRoom = 4096
)

// signalFrame is the kernel's rt_sigframe, up to its records of vector registers.
// Returning into it restores a thread.
type signalFrame struct {
	_                                     [128]byte // siginfo
	Flags, Link                           uint64
	AltStack, AltStackFlags, AltStackSize uint64
	Mask                                  uint64
	_                                     [128]byte
	FaultedAt                             uint64
	Registers                             unix.PtraceRegs
	_                                     uint64
}

var (
	recordsAt        = binary.Size(signalFrame{})
	signalFrameBytes = recordsAt + 8
)

func (f *signalFrame) pc() uint64 { return f.Registers.Pc }

// startsSignalFrame goes by the first record, since a frame does not hold its return address.
func (*process) startsSignalFrame(stack []byte) bool {
	return binary.LittleEndian.Uint64(stack[recordsAt:]) == vectorsBytes<<32|vectorsMark
}

// endedWait reports whether the signal ended a wait, or came as it was unblocked.
func (p *process) endedWait(f *signalFrame) bool {
	var before uint32
	afterSyscall := p.read(f.pc()-instructionBytes, &before) && before == supervisorCall
	result := syscallResult(&f.Registers)
	return afterSyscall && (result == -int64(unix.EINTR) ||
		result == 0 && syscallNumber(&f.Registers) == unix.SYS_RT_SIGPROCMASK)
}

// saveThread changes nothing but free stack.
func (e *execution) saveThread() (err error) {
	const keepAltStack = 0xff // invalid flags make sigreturn leave the alternate stack as it is
	t := e.thread
	if err := t.checkExtensions(); err != nil {
		return err
	}
	e.vectors, err = t.transfer(unix.PTRACE_GETREGSET, setVectors, make([]byte, vectorsBytes))
	if err != nil {
		return fmt.Errorf("its vector registers could not be saved (%w); %s", err, startProfiled)
	}
	scalable, err := t.scalableRecord()
	if err != nil {
		return err
	}
	// ptrace has the two words of status after the registers, and a record before them.
	const statusAt = 32 * 16
	records := make([]byte, recordsRoom)
	copy(records, slices.Concat(encode([]uint32{vectorsMark, vectorsBytes}),
		e.vectors[statusAt:statusAt+8], e.vectors[:statusAt], scalable))
	frame := signalFrame{AltStackFlags: keepAltStack, Mask: t.mask, Registers: t.regs}
	interrupted, result := frame, -int64(unix.EINTR)
	interrupted.Registers.Regs[0], interrupted.Registers.Pc = uint64(result), t.call.pc
	e.orders.InterruptedFrame = e.push(append(encode(interrupted), records...), 16)
	e.orders.Frame = e.push(append(encode(frame), records...), 16)
	return e.flushStack()
}

// checkExtensions refuses the states of the processor in which no function may be called.
func (t *tracee) checkExtensions() error {
	const shadowStackBytes = 24
	switch {
	case t.readSet(setShadowStack, shadowStackBytes)[0]&1 != 0:
		return errShadowStack
	case holdsScalable(t.readSet(setStreaming, headerBytes)),
		binary.LittleEndian.Uint32(t.readSet(setMatrix, headerBytes)) > headerBytes:
		return errInMatrixCode
	}
	return nil
}

func holdsScalable(set []byte) bool {
	const flagsAt = 12
	return set[flagsAt]&1 != 0
}

// scalableRecord returns the SVE registers, if they are in use. No system call preserves them.
func (t *tracee) scalableRecord() ([]byte, error) {
	const lengthAt = 8
	if t.isWaiting {
		return nil, nil
	}
	set := t.readSet(setScalable, recordsRoom)
	if !holdsScalable(set) {
		return nil, nil
	}
	// There are 32 vectors, and 17 predicates with a bit for each byte of a vector.
	length := int(binary.LittleEndian.Uint16(set[lengthAt:]))
	size := (headerBytes + 32*length + 17*length/8 + 15) &^ 15
	if vectorsBytes+size+headerBytes > recordsRoom {
		return nil, errLongVectors
	}
	return append(encode([]uint32{scalableMark, uint32(size), uint32(length), 0}), set[headerBytes:size]...), nil
}
