// Package protowalk reads protobuf messages field by field, without allocating. It is for
// readers that skip most of their input, all of which generated code would decode.
package protowalk

import "google.golang.org/protobuf/encoding/protowire"

// Message is a position in one encoded message.
type Message struct {
	Data []byte
	// Damaged is set when this message, or one inside it, turns out not to be valid protobuf.
	Damaged *bool
	// End is where the next field starts. Offsets, unlike slices, cost the garbage collector nothing to change.
	End int

	// The current field is Value if it is a number, and otherwise Data[start:End].
	Field   protowire.Number
	Value   uint64
	IsBytes bool
	start   int
}

// Parse returns the position before a message's first field.
func Parse(data []byte, damaged *bool) Message {
	return Message{Data: data, Damaged: damaged}
}

// Bytes returns the current field, or nil if it is a number.
func (m *Message) Bytes() []byte {
	if !m.IsBytes {
		return nil
	}
	return m.Data[m.start:m.End:m.End]
}

// Inner returns the message in the current field.
func (m *Message) Inner() Message { return Parse(m.Bytes(), m.Damaged) }

// Text returns the current field as a string.
func (m *Message) Text() string { return string(m.Bytes()) }

// Int32 returns the current field as a signed 32-bit number, such as a pid.
func (m *Message) Int32() int { return int(int32(m.Value)) }

// Next moves to the next field, and is false at the end or at damage.
func (m *Message) Next() bool {
	data, at := m.Data, m.End
	if at >= len(data) {
		return false
	}
	var tag, value uint64
	if at+1 < len(data) && data[at]|data[at+1] < 0x80 && data[at]&1 == 0 {
		tag, value, at = uint64(data[at]), uint64(data[at+1]), at+2 // as most fields are
	} else {
		tag, at = varint(data, at)
		if tag&1 == 0 { // a number, or a length
			value, at = varint(data, at)
		}
	}
	m.Field, m.Value, m.IsBytes, m.start = protowire.Number(tag>>3), 0, false, at
	var size uint64
	switch protowire.Type(tag & 7) {
	case protowire.VarintType:
		m.Value = value
	case protowire.BytesType:
		size, m.IsBytes = value, true
	case protowire.Fixed64Type:
		size = 8
	case protowire.Fixed32Type:
		size = 4
	default:
		at = len(data) + 1
	}
	if at > len(data) || size > uint64(len(data)-at) {
		m.End, m.IsBytes, *m.Damaged = len(data), false, true
		return false
	}
	m.End = at + int(size)
	return true
}

// NextOf moves to the next mention of one field, and is false if there is none.
func (m *Message) NextOf(field protowire.Number) bool {
	for m.Next() {
		if m.Field == field {
			return true
		}
	}
	return false
}

// varint returns the number at an offset and the offset after it, which is past the end
// of data if the number is cut or too long.
func varint(data []byte, at int) (value uint64, end int) {
	for shift := 0; at < len(data) && shift < 64; at, shift = at+1, shift+7 {
		value |= uint64(data[at]&0x7f) << shift
		if data[at] < 0x80 {
			return value, at + 1
		}
	}
	return 0, len(data) + 1
}

// AppendNumbers adds the current field of a repeated number, packed or not.
func (m *Message) AppendNumbers(to []uint64) []uint64 {
	if !m.IsBytes {
		return append(to, m.Value)
	}
	for packed, at := m.Bytes(), 0; at < len(packed); {
		var value uint64
		value, at = varint(packed, at)
		if at > len(packed) {
			*m.Damaged = true
			break
		}
		to = append(to, value)
	}
	return to
}

// Number returns a field of a message, or 0. The last mention holds.
func (m Message) Number(field protowire.Number) (value uint64) {
	for m.NextOf(field) {
		value = m.Value
	}
	return value
}

// Int32Of is Number for a signed 32-bit number.
func (m Message) Int32Of(field protowire.Number) int { return int(int32(m.Number(field))) }

// Child returns the message or string in a field, which is empty if it is absent.
func (m Message) Child(field protowire.Number) Message {
	found := Parse(nil, m.Damaged)
	for m.NextOf(field) {
		found = m.Inner()
	}
	return found
}

// TextOf returns the string in a field.
func (m Message) TextOf(field protowire.Number) string { return string(m.Child(field).Data) }
