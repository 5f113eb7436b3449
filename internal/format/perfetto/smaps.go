package perfetto

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/memcensus/memcensus/internal/format/trace"
	"github.com/memcensus/memcensus/internal/model"
)

func decodeSmaps(packet message, dump *trace.Dump) {
	m := parse(packet.data, new(bool))
	var pid, regions int
	for counting := m; counting.next(); regions++ {
		if counting.field == smapsPID {
			pid = counting.pid()
		}
	}
	process := dump.Process(pid)
	if len(process.Maps)+regions > trace.MaxRows {
		process.Flag(trace.TooManyRows)
		return
	}
	if !dump.Outline {
		process.Maps = slices.Grow(process.Maps, regions)
	}
	for m.next() {
		switch m.field {
		case smapsEntries:
			decodeRegion(m.inner(), process, dump)
		case smapsPacked:
			decodePackedRegions(m.inner(), process)
		}
	}
	if *m.damaged {
		process.Flag(trace.DamagedRecord)
	}
}

func decodeRegion(m message, process *trace.Process, dump *trace.Dump) {
	var region model.Mapping
	for m.next() {
		switch m.field {
		case regionPath, regionFileName:
			if region.Path == "" {
				region.Path = dump.Name(m.bytes())
			}
		case regionDebugID:
			region.BuildID = buildID(m.text())
		case regionStart:
			region.Start = m.value
		case regionSize:
			region.Size = m.value * kibibyte
		case regionProtection:
			region.Perms = trace.Perms(m.value)
		case regionLocked:
			region.Pinned = m.value > 0
		case regionPSS:
			region.PSS, process.MapsHavePSS = process.Bytes(m.value, kibibyte), true
		case regionPrivateDirty:
			region.PrivateDirty = process.Bytes(m.value, kibibyte)
		case regionPrivateClean:
			region.PrivateClean = process.Bytes(m.value, kibibyte)
		case regionSharedDirty:
			region.SharedDirty = process.Bytes(m.value, kibibyte)
		case regionSharedClean:
			region.SharedClean = process.Bytes(m.value, kibibyte)
		case regionSwap:
			region.Swap = process.Bytes(m.value, kibibyte)
		}
	}
	process.AddMapping(&region)
}

// The columns of PackedSmaps, the newer form, which has no addresses.
const (
	packedNames = 1
	packedName  = 2
	packedSize  = 4
	packedPSS   = 13
)

var packedColumns = map[protowire.Number]func(*model.Mapping) *int64{
	5:         func(m *model.Mapping) *int64 { return &m.RSS },
	7:         func(m *model.Mapping) *int64 { return &m.Swap },
	8:         func(m *model.Mapping) *int64 { return &m.SharedClean },
	9:         func(m *model.Mapping) *int64 { return &m.SharedDirty },
	10:        func(m *model.Mapping) *int64 { return &m.PrivateClean },
	11:        func(m *model.Mapping) *int64 { return &m.PrivateDirty },
	packedPSS: func(m *model.Mapping) *int64 { return &m.PSS },
}

func decodePackedRegions(m message, process *trace.Process) {
	var names []string
	columns := map[protowire.Number][]uint64{}
	for m.next() {
		if m.field == packedNames {
			names = append(names, m.text())
		} else {
			columns[m.field] = m.appendNumbers(columns[m.field])
		}
	}
	cell := func(column protowire.Number, row int, absent uint64) uint64 {
		if row < len(columns[column]) {
			return columns[column][row]
		}
		return absent
	}
	// Regions that were summed by name have a name each, and no column for it.
	rows := cmp.Or(len(columns[packedName]), len(names))
	if len(process.Maps)+rows > trace.MaxRows {
		process.Flag(trace.TooManyRows)
		return
	}
	process.MapsHavePSS = process.MapsHavePSS || len(columns[packedPSS]) > 0
	for row := range rows {
		region := model.Mapping{Size: cell(packedSize, row, 0) * kibibyte}
		if name := cell(packedName, row, uint64(row)); name < uint64(len(names)) {
			region.Path = names[name]
		}
		for column, figure := range packedColumns {
			*figure(&region) = process.Bytes(cell(column, row, 0), kibibyte)
		}
		process.AddMapping(&region)
	}
}
