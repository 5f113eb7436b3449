package census

import (
	"errors"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/memcensus/memcensus/internal/format/census/censuspb"
	"github.com/memcensus/memcensus/internal/format/protowalk"
)

// This file decodes tables into storage that is used again. Reaching a dump means replaying
// the tables of up to 255 others, and the generated code would allocate for each.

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

// eachMessage visits the messages that are in one field of another.
func eachMessage(message []byte, number protowire.Number, visit func([]byte) error) error {
	damaged := false
	for m := protowalk.Parse(message, &damaged); m.NextOf(number); {
		if !m.IsBytes {
			continue
		}
		if err := visit(m.Bytes()); err != nil {
			return err
		}
	}
	return wireError(damaged)
}

func wireError(damaged bool) error {
	if damaged {
		return errors.New("a frame is not valid protobuf")
	}
	return nil
}

// splitBody returns the names that a frame defines, and its dumps as they are stored.
func splitBody(frame []byte) (names *censuspb.Body, dumps [][]byte, err error) {
	var rest []byte
	err = eachMessage(frame, frameBody, func(body []byte) error {
		damaged := false
		m := protowalk.Parse(body, &damaged)
		for start := 0; m.Next(); start = m.End {
			if m.Field == bodyDumps && m.IsBytes {
				dumps = append(dumps, m.Bytes())
			} else {
				rest = append(rest, body[start:m.End]...)
			}
		}
		return wireError(damaged)
	})
	names = &censuspb.Body{}
	return names, dumps, errors.Join(err, proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(rest, names))
}

// decodeTable reads a Table message. It reuses the storage of the runs and cells of into.
func decodeTable(message []byte, into *censuspb.Table) error {
	into.Kind, into.Proc, into.Slot, into.Width, into.Runs, into.Cells = 0, 0, 0, 0, into.Runs[:0], into.Cells[:0]
	singles := [...]*uint32{tableKind: &into.Kind, tableProc: &into.Proc, tableSlot: &into.Slot, tableWidth: &into.Width}
	damaged := false
	m := protowalk.Parse(message, &damaged)
	for m.Next() {
		switch {
		case m.Field == tableRuns:
			into.Runs = appendVarints(into.Runs, &m)
		case m.Field == tableCells:
			into.Cells = appendVarints(into.Cells, &m)
		case m.Field >= tableKind && m.Field <= tableWidth && !m.IsBytes:
			*singles[m.Field] = uint32(m.Value)
		}
	}
	for i, cell := range into.Cells {
		into.Cells[i] = protowire.DecodeZigZag(uint64(cell))
	}
	return wireError(damaged)
}

// appendVarints adds the current field of a repeated number, packed or not.
func appendVarints[T uint32 | int64](values []T, m *protowalk.Message) []T {
	if !m.IsBytes {
		return append(values, T(m.Value))
	}
	packed := m.Bytes()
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
		*m.Damaged = true
	}
	return room[:count]
}
