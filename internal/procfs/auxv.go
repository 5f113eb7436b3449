package procfs

import "encoding/binary"

// Keys of the auxiliary vector, in which the kernel tells a new program about itself.
const (
	AuxPageSize = 6
	AuxEntry    = 9  // the address of the executable's entry point
	AuxRandom   = 25 // the address of some random bytes on the main thread's stack
	AuxVDSO     = 33
)

// AuxValue returns a value of a 64-bit program's auxiliary vector, or 0. The vector is the content
// of /proc/PID/auxv, or of a note in a core file.
func AuxValue(vector []byte, key uint64) uint64 {
	const wordSize = 8
	for ; len(vector) >= 2*wordSize; vector = vector[2*wordSize:] {
		if binary.NativeEndian.Uint64(vector) == key {
			return binary.NativeEndian.Uint64(vector[wordSize:])
		}
	}
	return 0
}
