package perfetto

import "google.golang.org/protobuf/encoding/protowire"

// message walks the fields of one protobuf message, without allocating. Generated
// code would decode every packet whole, and most of a trace is passed over.
type message struct {
	data []byte
	// damaged is shared with the messages inside this one.
	damaged *bool
	// at is where the next field starts. Offsets, unlike slices, cost the collector nothing to change.
	at int

	// The current field: value if it is a number, and otherwise data[start:at].
	field   protowire.Number
	value   uint64
	isBytes bool
	start   int
}

func parse(data []byte, damaged *bool) message { return message{data: data, damaged: damaged} }

// bytes returns the current field, or nil if it is a number.
func (m *message) bytes() []byte {
	if !m.isBytes {
		return nil
	}
	return m.data[m.start:m.at:m.at]
}

// inner returns the message in the current field.
func (m *message) inner() message { return parse(m.bytes(), m.damaged) }

func (m *message) text() string { return string(m.bytes()) }

// pid returns the current field as a 32-bit id.
func (m *message) pid() int { return int(int32(m.value)) }

// next moves to the next field, and is false at the end or at damage.
func (m *message) next() bool {
	data, at := m.data, m.at
	if at >= len(data) {
		return false
	}
	var tag, value uint64
	if at+1 < len(data) && data[at]|data[at+1] < 0x80 && data[at]&1 == 0 {
		tag, value, at = uint64(data[at]), uint64(data[at+1]), at+2 // as most fields are
	} else if tag, at = varint(data, at); tag&1 == 0 {
		value, at = varint(data, at)
	}
	m.field, m.value, m.isBytes, m.start = protowire.Number(tag>>3), 0, false, at
	var size uint64
	switch protowire.Type(tag & 7) {
	case protowire.VarintType:
		m.value = value
	case protowire.BytesType:
		size, m.isBytes = value, true
	case protowire.Fixed64Type:
		size = 8
	case protowire.Fixed32Type:
		size = 4
	default:
		at = len(data) + 1
	}
	if at > len(data) || size > uint64(len(data)-at) {
		m.at, m.isBytes, *m.damaged = len(data), false, true
		return false
	}
	m.at = at + int(size)
	return true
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

// appendNumbers adds the current field of a repeated number, packed or not.
func (m *message) appendNumbers(to []uint64) []uint64 {
	if !m.isBytes {
		return append(to, m.value)
	}
	for packed, at := m.bytes(), 0; at < len(packed); {
		var value uint64
		value, at = varint(packed, at)
		if at > len(packed) {
			*m.damaged = true
			break
		}
		to = append(to, value)
	}
	return to
}

// number returns a field of a message, or 0. The last mention holds.
func (m message) number(field protowire.Number) (value uint64) {
	for m.next() {
		if m.field == field {
			value = m.value
		}
	}
	return value
}

// child returns the message or string in a field, which is empty if it is absent.
func (m message) child(field protowire.Number) message {
	found := parse(nil, m.damaged)
	for m.next() {
		if m.field == field {
			found = m.inner()
		}
	}
	return found
}

// textOf returns the string in a field.
func (m message) textOf(field protowire.Number) string { return string(m.child(field).data) }
