// Package hsperf parses the performance counters that a HotSpot JVM keeps in
// /tmp/hsperfdata_USER/PID.
package hsperf

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// MaxSize is the most that -XX:PerfDataMemorySize allows.
const MaxSize = 2 << 20

const (
	magic          = "\xca\xfe\xc0\xc0"
	knownVersion   = 2
	headerSize     = 32
	entryFixedSize = 20
	maxNameBytes   = 256
)

// ErrNotReady reports counters that the JVM has not filled in yet.
var ErrNotReady = errors.New("the JVM is still starting")

// Counters gives the values in a buffer by name. They are read when asked for, so
// refilling the buffer from the same JVM brings them up to date.
type Counters struct {
	data   []byte
	order  binary.ByteOrder
	values map[string]value
	count  uint32
}

type value struct {
	start, end uint32
	isText     bool
}

// Parse indexes the counters in data, and keeps data.
func Parse(data []byte) (*Counters, error) {
	switch {
	case len(data) > MaxSize:
		return nil, fmt.Errorf("the counters are larger than the limit of %d bytes", MaxSize)
	case len(data) < headerSize || string(data[:4]) != magic && string(data[:4]) != "\x00\x00\x00\x00":
		return nil, errors.New("these are not HotSpot's counters")
	case data[7] == 0:
		return nil, ErrNotReady
	case data[5] != knownVersion:
		return nil, fmt.Errorf("the counters have version %d, and only %d is known", data[5], knownVersion)
	}
	c := &Counters{data: data, order: binary.BigEndian, values: map[string]value{}}
	if data[4] == 1 {
		c.order = binary.LittleEndian
	}
	c.count = c.order.Uint32(data[28:])
	at := c.order.Uint32(data[24:])
	for range c.count {
		length, ok := c.addEntry(at)
		if !ok {
			return nil, fmt.Errorf("the counters are damaged at byte %d", at)
		}
		at += length
	}
	return c, nil
}

func (c *Counters) addEntry(at uint32) (length uint32, ok bool) {
	if uint64(at)+entryFixedSize > uint64(len(c.data)) {
		return 0, false
	}
	entry := c.data[at:]
	length, nameAt, valueAt := c.order.Uint32(entry), c.order.Uint32(entry[4:]), c.order.Uint32(entry[16:])
	if length < entryFixedSize || uint64(length) > uint64(len(entry)) || nameAt >= valueAt || valueAt > length {
		return 0, false
	}
	name := untilZero(entry[nameAt:min(valueAt, nameAt+maxNameBytes)])
	switch kind := entry[12]; {
	case kind == 'J' && length-valueAt >= 8:
		c.values[name] = value{start: at + valueAt}
	case kind == 'B':
		c.values[name] = value{at + valueAt, at + length, true}
	}
	return length, true
}

func untilZero(text []byte) string {
	text, _, _ = bytes.Cut(text, []byte{0})
	return string(text)
}

// Outdated reports whether the JVM has added counters since Parse.
func (c *Counters) Outdated() bool { return c.order.Uint32(c.data[28:]) != c.count }

// Number returns a numeric counter, and whether the JVM has it.
func (c *Counters) Number(name string) (int64, bool) {
	v, ok := c.values[name]
	if !ok || v.isText {
		return 0, false
	}
	return int64(c.order.Uint64(c.data[v.start:])), true
}

// Text returns a text counter, or "" if the JVM lacks it.
func (c *Counters) Text(name string) string {
	if v := c.values[name]; v.isText {
		return untilZero(c.data[v.start:v.end])
	}
	return ""
}
