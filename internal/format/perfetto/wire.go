package perfetto

import "google.golang.org/protobuf/encoding/protowire"

// message walks the fields of one protobuf message, without allocating. Generated
// code would decode every packet whole, and most of a trace is passed over.
type message struct {
	rest []byte
	// damaged is shared with the messages inside this one.
	damaged *bool

	// The current field: value if it is a number, and otherwise bytes.
	field protowire.Number
	value uint64
	bytes []byte
}

func parse(data []byte, damaged *bool) message { return message{rest: data, damaged: damaged} }

// inner returns the message in the current field.
func (m *message) inner() message { return parse(m.bytes, m.damaged) }

func (m *message) text() string { return string(m.bytes) }

// pid returns the current field as a 32-bit id.
func (m *message) pid() int { return int(int32(m.value)) }

// next moves to the next field, and is false at the end or at damage.
func (m *message) next() bool {
	if len(m.rest) == 0 {
		return false
	}
	tag, ok := m.varint()
	m.field, m.value, m.bytes = protowire.Number(tag>>3), 0, nil
	var size uint64
	switch protowire.Type(tag & 7) {
	case protowire.VarintType:
		if ok {
			m.value, ok = m.varint()
		}
	case protowire.BytesType:
		if ok {
			size, ok = m.varint()
		}
	case protowire.Fixed64Type:
		size = 8
	case protowire.Fixed32Type:
		size = 4
	default:
		ok = false
	}
	if !ok || size > uint64(len(m.rest)) {
		m.rest, *m.damaged = nil, true
		return false
	}
	if protowire.Type(tag&7) == protowire.BytesType {
		m.bytes = m.rest[:size:size]
	}
	m.rest = m.rest[size:]
	return true
}

func (m *message) varint() (uint64, bool) {
	if len(m.rest) > 0 && m.rest[0] < 0x80 {
		value := uint64(m.rest[0])
		m.rest = m.rest[1:]
		return value, true
	}
	value, size := protowire.ConsumeVarint(m.rest)
	if size < 0 {
		return 0, false
	}
	m.rest = m.rest[size:]
	return value, true
}

// appendNumbers adds the current field of a repeated number, packed or not.
func (m *message) appendNumbers(to []uint64) []uint64 {
	if m.bytes == nil {
		return append(to, m.value)
	}
	for packed := m.inner(); len(packed.rest) > 0; {
		value, ok := packed.varint()
		if !ok {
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
func (m message) textOf(field protowire.Number) string { return string(m.child(field).rest) }
