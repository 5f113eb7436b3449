package wire

import (
	"encoding/binary"
	"unsafe"
)

// AttachFunction is the shim's function that opens a session in a running process.
const AttachFunction = "memcensus_attach"

// The places in an arena that tell whether anybody reads it.
const (
	HeartbeatOffset = int64(unsafe.Offsetof(header{}.heartbeat))
	ClosedOffset    = int64(unsafe.Offsetof(header{}.closed))
)

// attachRequest is the argument of AttachFunction, which fills in Flags, Tables and OpenArena.
type attachRequest struct {
	Version, Flags     uint32
	StartStack         uint64
	Tables             Span
	OpenArena          uint64
	Settings, ShimPath [256]byte
}

// AttachRequest returns the argument of AttachFunction.
func AttachRequest(settings, shimPath string, startStack uint64) []byte {
	request := attachRequest{Version: Version, StartStack: startStack}
	copy(request.Settings[:len(request.Settings)-1], settings)
	copy(request.ShimPath[:len(request.ShimPath)-1], shimPath)
	raw, _ := binary.Append(nil, binary.NativeEndian, &request) // its size is fixed
	return raw
}

// ParseAttachReply reads the argument after the call. It gives what only the shim
// knows of a hello, or the address of the arena that was in the way.
func ParseAttachReply(argument []byte) (hello Hello, openArena uint64) {
	var reply attachRequest
	_, _ = binary.Decode(argument, binary.NativeEndian, &reply) // it is as long as the request
	return Hello{Version: Version, Tables: reply.Tables}.withFlags(reply.Flags), reply.OpenArena
}

// Open switches on the shim of an attached process, whose arena starts out closed.
func (a *Arena) Open() { a.header.closed.Store(0) }
