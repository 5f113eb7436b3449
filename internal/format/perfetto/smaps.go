package perfetto

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/memcensus/memcensus/internal/format/protowalk"
	"github.com/memcensus/memcensus/internal/format/trace"
	"github.com/memcensus/memcensus/internal/model"
)

func decodeSmaps(packet protowalk.Message, dump *trace.Dump) {
	m := protowalk.Parse(packet.Data, new(bool))
	var pid, regions int
	for counting := m; counting.Next(); regions++ {
		if counting.Field == smapsPID {
			pid = counting.Int32()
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
	for m.Next() {
		switch m.Field {
		case smapsEntries:
			decodeRegion(m.Inner(), process, dump)
		case smapsPacked:
			decodePackedRegions(m.Inner(), process)
		}
	}
	if *m.Damaged {
		process.Flag(trace.DamagedRecord)
	}
}

func decodeRegion(m protowalk.Message, process *trace.Process, dump *trace.Dump) {
	var region model.Mapping
	for m.Next() {
		switch m.Field {
		case regionPath, regionFileName:
			if region.Path == "" {
				region.Path = dump.Name(m.Bytes())
			}
		case regionDebugID:
			region.BuildID = buildID(m.Text())
		case regionStart:
			region.Start = m.Value
		case regionSize:
			region.Size = m.Value * kibibyte
		case regionProtection:
			region.Perms = trace.Perms(m.Value)
		case regionLocked:
			region.Pinned = m.Value > 0
		case regionPSS:
			region.PSS, process.MapsHavePSS = process.Bytes(m.Value, kibibyte), true
		case regionPrivateDirty:
			region.PrivateDirty = process.Bytes(m.Value, kibibyte)
		case regionPrivateClean:
			region.PrivateClean = process.Bytes(m.Value, kibibyte)
		case regionSharedDirty:
			region.SharedDirty = process.Bytes(m.Value, kibibyte)
		case regionSharedClean:
			region.SharedClean = process.Bytes(m.Value, kibibyte)
		case regionSwap:
			region.Swap = process.Bytes(m.Value, kibibyte)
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

func decodePackedRegions(m protowalk.Message, process *trace.Process) {
	var names []string
	columns := map[protowire.Number][]uint64{}
	for m.Next() {
		if m.Field == packedNames {
			names = append(names, m.Text())
		} else {
			columns[m.Field] = m.AppendNumbers(columns[m.Field])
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
		for column, field := range packedColumns {
			*field(&region) = process.Bytes(cell(column, row, 0), kibibyte)
		}
		process.AddMapping(&region)
	}
}
