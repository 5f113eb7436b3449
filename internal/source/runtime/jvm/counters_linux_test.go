package jvm

import (
	"encoding/binary"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/format/hsperf"
	"github.com/memcensus/memcensus/internal/model"
)

// countersFile lays out counters as HotSpot does. A value is an int or a string.
func countersFile(values map[string]any) []byte {
	const headerBytes, entryBytes = 32, 20
	order := binary.LittleEndian
	file := append([]byte("\xca\xfe\xc0\xc0\x01\x02\x00\x01"), make([]byte, 16)...)
	file = order.AppendUint32(order.AppendUint32(file, headerBytes), uint32(len(values)))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		kind, value := byte('J'), []byte(nil)
		if text, isText := values[name].(string); isText {
			kind, value = 'B', append([]byte(text), 0)
		} else {
			value = order.AppendUint64(nil, uint64(values[name].(int)))
		}
		valueAt := uint32(entryBytes + len(name) + 1)
		file = order.AppendUint32(order.AppendUint32(order.AppendUint32(file, valueAt+uint32(len(value))), entryBytes), 0)
		file = slices.Concat(order.AppendUint32(append(file, kind, 0, 0, 0), valueAt), []byte(name), []byte{0}, value)
	}
	return file
}

func FuzzCounters(f *testing.F) {
	seed := countersFile(map[string]any{
		"sun.os.hrt.frequency": 1000, "sun.rt.createVmBeginTime": 1, "sun.gc.metaspace.used": 9, "sun.gc.policy.name": "Copy:MSC",
		"sun.gc.collector.0.invocations": 3, "sun.gc.collector.0.time": 30, "sun.gc.collector.0.lastEntryTime": 80, "sun.gc.collector.0.lastExitTime": 90,
		"sun.gc.generation.0.maxCapacity": 1 << 20, "sun.gc.generation.0.capacity": 4096,
		"sun.gc.generation.0.space.0.name": "eden", "sun.gc.generation.0.space.0.used": 100,
		"sun.gc.generation.0.space.1.name": "s0", "sun.gc.generation.0.space.1.used": 10,
	})
	if counters, err := hsperf.Parse(seed); err != nil || readHeap(counters).used != 110 {
		f.Fatalf("the first input is not read as meant: %v", err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, file []byte) {
		counters, err := hsperf.Parse(file)
		if err != nil {
			return
		}
		var log collections
		for _, event := range log.update(counters, time.UnixMilli(0), time.Second) {
			if event.Time < 0 || event.Duration < 0 {
				t.Errorf("got %+v", event)
			}
		}
		for _, node := range counterNodes(counters, &log, model.Known(4096), model.FileID{}) {
			if node.Size.OrZero() < 0 {
				t.Errorf("got %+v", node)
			}
		}
	})
}
