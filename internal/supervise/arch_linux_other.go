//go:build linux && !amd64 && !arm64

package supervise

import "golang.org/x/sys/unix"

// On other processors the sender of a signal is unknown, and no exec is repeated.

func handlerAddress() uintptr { return 0 }

var execAgainCode []byte

func stackPointer(*unix.PtraceRegs) uint64 { return 0 }

func setExecArguments(*unix.PtraceRegs, uint64, uint64, uint64) {}
