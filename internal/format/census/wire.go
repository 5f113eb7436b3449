package census

import (
	"errors"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/memcensus/memcensus/internal/format/census/censuspb"
)

// Reaching a dump means replaying the tables of up to 255 others, and the generated
// code would allocate for each. So they are read here, into storage that is used again.

// The numbers of the fields of census.proto that this file knows.
const (
	frameBody  = 2
	bodyDumps  = 5
	dumpTables = 1

	tableKind  = 1
	tableProc  = 2
	tableSlot  = 3
	tableWidth = 4
	tableRuns  = 5
	tableCells = 6
)

var errBadWire = errors.New("a frame is not valid protobuf")

// field is one field of a message. Its content is the bytes of a varint, or those
// after a length, so that a repeated number reads alike whether it is packed or not.
type field struct {
	number         protowire.Number
	kind           protowire.Type
	whole, content []byte
}

func eachField(message []byte, visit func(field) error) error {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return errBadWire
		}
		f := field{number: number, kind: kind, whole: message[:size]}
		switch _, _, tag := protowire.ConsumeTag(message); kind {
		case protowire.BytesType:
			f.content, _ = protowire.ConsumeBytes(message[tag:])
		case protowire.VarintType:
			f.content = message[tag:size]
		}
		if err := visit(f); err != nil {
			return err
		}
		message = message[size:]
	}
	return nil
}

// eachMessage visits the messages that are in one field of another.
func eachMessage(message []byte, number protowire.Number, visit func([]byte) error) error {
	return eachField(message, func(f field) error {
		if f.number != number || f.kind != protowire.BytesType {
			return nil
		}
		return visit(f.content)
	})
}

// splitBody returns the names that a frame defines, and its dumps as they are stored.
func splitBody(frame []byte) (names *censuspb.Body, dumps [][]byte, err error) {
	var rest []byte
	err = eachMessage(frame, frameBody, func(body []byte) error {
		return eachField(body, func(f field) error {
			if f.number == bodyDumps && f.kind == protowire.BytesType {
				dumps = append(dumps, f.content)
			} else {
				rest = append(rest, f.whole...)
			}
			return nil
		})
	})
	names = &censuspb.Body{}
	return names, dumps, errors.Join(err, proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(rest, names))
}

// decodeTable keeps the storage of the runs and cells of into.
func decodeTable(message []byte, into *censuspb.Table) error {
	into.Kind, into.Proc, into.Slot, into.Width, into.Runs, into.Cells = 0, 0, 0, 0, into.Runs[:0], into.Cells[:0]
	singles := [...]*uint32{tableKind: &into.Kind, tableProc: &into.Proc, tableSlot: &into.Slot, tableWidth: &into.Width}
	return eachField(message, func(f field) (err error) {
		switch {
		case f.number == tableRuns:
			into.Runs, err = appendVarints(into.Runs, f.content)
		case f.number == tableCells:
			first := len(into.Cells)
			into.Cells, err = appendVarints(into.Cells, f.content)
			for i, cell := range into.Cells[first:] {
				into.Cells[first+i] = protowire.DecodeZigZag(uint64(cell))
			}
		case f.number >= tableKind && f.number <= tableWidth && f.kind == protowire.VarintType:
			value, _ := protowire.ConsumeVarint(f.content)
			*singles[f.number] = uint32(value)
		}
		return err
	})
}

func appendVarints[T uint32 | int64](values []T, packed []byte) ([]T, error) {
	// The lengths of numbers are as good as random, so this loop does not branch on them.
	room := slices.Grow(values, len(packed))[:len(values)+len(packed)]
	count := len(values)
	var value, shift uint64
	for _, b := range packed {
		value |= uint64(b&0x7f) << (shift & 63)
		room[count] = T(value)
		more := uint64(b >> 7)
		count, value, shift = count+int(1-more), value&-more, (shift+7)&-more
	}
	if shift != 0 {
		return room[:count], errBadWire
	}
	return room[:count], nil
}
