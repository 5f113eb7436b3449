package perfetto

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// encoder builds protobuf messages in one buffer.
type encoder struct{ data []byte }

func (e *encoder) number(field protowire.Number, value uint64) {
	e.data = protowire.AppendVarint(protowire.AppendTag(e.data, field, protowire.VarintType), value)
}

// text adds a string field, unless the string is empty.
func (e *encoder) text(field protowire.Number, text string) {
	if text != "" {
		e.anyText(field, text)
	}
}

func (e *encoder) anyText(field protowire.Number, text string) {
	e.data = protowire.AppendString(protowire.AppendTag(e.data, field, protowire.BytesType), text)
}

func (e *encoder) kibibytes(field protowire.Number, bytes int64) {
	e.number(field, uint64(max(0, bytes))/kibibyte)
}

// message adds a field with what fill writes.
func (e *encoder) message(field protowire.Number, fill func()) {
	e.data = protowire.AppendTag(e.data, field, protowire.BytesType)
	start := len(e.data)
	fill()
	var length [10]byte
	e.data = slices.Insert(e.data, start, protowire.AppendVarint(length[:0], uint64(len(e.data)-start))...)
}
