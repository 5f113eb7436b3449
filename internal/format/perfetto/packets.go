package perfetto

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/memcensus/memcensus/internal/format/protowalk"
	"github.com/memcensus/memcensus/internal/format/trace"
)

// packetTag opens every packet of a file.
const packetTag = tracePacket<<3 | 2

// extent is a run of whole packets.
type extent struct{ offset, size int64 }

// part says where some packets of a dump are.
type part struct {
	extent
	// packed is the packet of the file that holds them compressed, if one does. The
	// extent is then within what it unpacks to.
	packed extent

	// For heap samples: whose they are, and what their ids mean.
	profile *profileRef
}

// maxJoinedBytes bounds how much of the file is read again at once.
const maxJoinedBytes = 1 << 20

// join adds a part to a list, as more of the last one if it follows on.
func join(parts []part, next part) []part {
	if len(parts) > 0 {
		last := &parts[len(parts)-1]
		sameOwner := last.profile == next.profile || last.profile != nil && next.profile != nil && *last.profile == *next.profile
		switch end := last.offset + last.size; {
		case !sameOwner || last.packed != next.packed:
		case end == next.offset+next.size:
			return parts
		case end == next.offset && last.size < maxJoinedBytes:
			last.size += next.size
			return parts
		}
	}
	return append(parts, next)
}

var errLargePacket = fmt.Errorf("a packet is over the limit of %d MiB, so the trace is probably damaged; record it again",
	trace.MaxRecordBytes>>20)

// scan passes over the file, and notes how it ends if that is early.
func (r *reader) scan(file io.ReaderAt, size int64) error {
	input := bufio.NewReaderSize(io.NewSectionReader(file, 0, size), 256<<10)
	var packet []byte
	for offset := int64(0); offset < size; {
		header, _ := input.Peek(1 + binary.MaxVarintLen64)
		if len(header) == 0 || header[0] != packetTag {
			r.cut(fmt.Sprintf("the trace is damaged from byte %d on", offset), nil)
			return nil
		}
		length, lengthSize := binary.Uvarint(header[1:])
		if lengthSize <= 0 {
			r.cut("the trace is cut short", nil)
			return nil
		}
		_, _ = input.Discard(1 + lengthSize)
		left := uint64(size - offset - int64(1+lengthSize))
		if length > left {
			start, _ := input.Peek(64)
			r.cut("the trace is cut short", start)
			return nil
		} else if length > trace.MaxRecordBytes {
			return errLargePacket
		}
		packet = slices.Grow(packet[:0], int(length))[:length]
		if _, err := io.ReadFull(input, packet); err != nil {
			return err
		}
		at := extent{offset, int64(1+lengthSize) + int64(length)}
		if err := r.note(packet, part{extent: at}); err != nil {
			return err
		}
		offset += at.size
	}
	return nil
}

// scanPacked notes the packets inside a compressed one.
func (r *reader) scanPacked(packet []byte, at part) error {
	if at.packed.size > 0 {
		r.damagedPackets++
		return nil
	}
	packets, err := unpack(packet)
	if errors.Is(err, errLargePacket) {
		return err
	}
	damaged := err != nil
	for m, offset := protowalk.Parse(packets, &damaged), int64(0); m.Next(); {
		end := int64(m.End)
		if m.Field == tracePacket {
			if err := r.note(m.Bytes(), part{extent: extent{offset, end - offset}, packed: at.extent}); err != nil {
				return err
			}
		}
		offset = end
	}
	if damaged {
		r.damagedPackets++
	}
	return nil
}

// unpack returns the packets inside a compressed one, as far as they are intact.
func unpack(packet []byte) ([]byte, error) {
	var content io.Reader
	m := protowalk.Parse(packet, new(bool))
	if deflated := m.Child(packetDeflated).Data; deflated != nil {
		var err error
		content, err = zlib.NewReader(bytes.NewReader(deflated))
		if err != nil {
			return nil, err
		}
	} else {
		decoder, err := zstd.NewReader(bytes.NewReader(m.Child(packetZstd).Data),
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(trace.MaxRecordBytes))
		if err != nil {
			return nil, err
		}
		defer decoder.Close()
		content = decoder
	}
	packets, err := io.ReadAll(io.LimitReader(content, trace.MaxRecordBytes+1))
	if len(packets) > trace.MaxRecordBytes {
		return nil, errLargePacket
	}
	return packets, err
}

// fetch returns the packets of a part, which are valid until the next call.
func (r *reader) fetch(at part) ([]byte, error) {
	if at.packed.size == 0 {
		return r.index.Fetch(at.offset, at.size)
	}
	if r.unpackedFrom != at.packed {
		packed, err := r.index.Fetch(at.packed.offset, at.packed.size)
		if err != nil {
			return nil, err
		}
		// What is damaged was left out of the index.
		r.unpacked, _ = unpack(protowalk.Parse(packed, new(bool)).Child(tracePacket).Data)
		r.unpackedFrom = at.packed
	}
	if at.offset+at.size > int64(len(r.unpacked)) {
		return nil, errors.New("the trace changed while it was read; try again once it is written")
	}
	return r.unpacked[at.offset : at.offset+at.size], nil
}
