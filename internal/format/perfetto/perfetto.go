// Package perfetto reads and writes Perfetto's protobuf traces: Chromium's memory
// dumps and heap samples, and heapprofd's profiles.
package perfetto

import (
	"bytes"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/memcensus/memcensus/internal/model"
)

// Sniff reports whether a file is a Perfetto trace, given its first 4 KiB. There is no
// magic number, so it must be a run of sound packets, one of them with a field that
// only a packet has.
func Sniff(head []byte) bool {
	typical := false
	for len(head) > 0 {
		if head[0] != packetTag {
			return false
		}
		size, length := protowire.ConsumeVarint(head[1:])
		if length < 0 {
			break
		}
		head = head[1+length:]
		isWhole := size <= uint64(len(head))
		packet := head[:min(size, uint64(len(head)))]
		head = head[len(packet):]
		for len(packet) > 0 {
			field, kind, _ := protowire.ConsumeTag(packet)
			typical = typical || isTypical(field, kind)
			_, _, length = protowire.ConsumeField(packet)
			if length < 0 {
				return typical && !isWhole
			}
			packet = packet[length:]
		}
	}
	return typical
}

func isTypical(field protowire.Number, kind protowire.Type) bool {
	switch field {
	case packetTimestamp, packetSequence, packetClock:
		return kind == protowire.VarintType
	case packetClockSnapshot, packetProfile, packetDeflated, packetTrackDescriptor, packetSmaps, packetSnapshot, packetZstd:
		return kind == protowire.BytesType
	}
	return false
}

// Read returns the recording in a trace. Dumps are read from file as they are loaded.
func Read(file io.ReaderAt, size int64) (*model.Recording, error) {
	r := newReader(file)
	if err := r.scan(file, size); err != nil {
		return nil, err
	}
	return r.finish()
}

// Decode returns the recording in an uncompressed trace that is held in memory. For one
// without memory dumps the error is trace.ErrNoDumps.
func Decode(trace []byte) (*model.Recording, error) {
	return Read(bytes.NewReader(trace), int64(len(trace)))
}
