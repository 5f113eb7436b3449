package hsperf

import (
	"encoding/binary"
	"errors"
	"strings"
	"testing"
)

// sample has the number "n", which is 7, and the text "t".
func sample(order binary.AppendByteOrder, orderByte byte) []byte {
	data := append([]byte(magic), orderByte, knownVersion, 0, 1)
	data = order.AppendUint32(order.AppendUint32(append(data, make([]byte, 16)...), headerSize), 2)
	for _, e := range []struct {
		name  string
		kind  byte
		value []byte
	}{{"n\x00\x00\x00", 'J', order.AppendUint64(nil, 7)}, {"t\x00\x00\x00", 'B', []byte("text\x00old")}} {
		data = order.AppendUint32(order.AppendUint32(order.AppendUint32(data, 32), entryFixedSize), 0)
		data = append(order.AppendUint32(append(data, e.kind, 0, 0, 0), 24), e.name...)
		data = append(data, e.value...)
	}
	return data
}

func TestBothByteOrdersAreRead(t *testing.T) {
	for _, data := range [][]byte{sample(binary.BigEndian, 0), sample(binary.LittleEndian, 1)} {
		c, err := Parse(data)
		if err != nil {
			t.Fatal(err)
		}
		n, _ := c.Number("n")
		if _, isNumber := c.Number("t"); n != 7 || c.Text("t") != "text" || isNumber || c.Text("n") != "" || c.Outdated() {
			t.Errorf("got %+v", c)
		}
		data[29]++
		if !c.Outdated() {
			t.Error("a new counter went unnoticed")
		}
	}
}

func TestDamageIsNamed(t *testing.T) {
	for says, change := range map[string]struct{ at, to byte }{
		"not HotSpot's": {0, 'x'}, "version 3": {5, 3}, "damaged at byte 96": {28, 3}, "damaged at byte 32": {32, 0}, "starting": {7, 0},
	} {
		data := sample(binary.LittleEndian, 1)
		data[change.at] = change.to
		if _, err := Parse(data); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
	if _, err := Parse(make([]byte, 4096)); !errors.Is(err, ErrNotReady) {
		t.Errorf("a file that has just been made gave %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample(binary.LittleEndian, 1))
	f.Fuzz(func(_ *testing.T, data []byte) {
		if c, err := Parse(data); err == nil {
			for name := range c.values {
				c.Number(name)
				c.Text(name)
			}
		}
	})
}
