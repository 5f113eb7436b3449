package chrometrace

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/memcensus/memcensus/internal/format/trace"
	"github.com/memcensus/memcensus/internal/model"
)

// member is one of the things that an event's "dumps" can hold.
type member struct {
	decode func(*decoder)
	// outlineBytes is how much of it the totals need, or -1 for all.
	outlineBytes int64
}

var (
	allocators       = &member{(*decoder).nodes, 256}
	tracedAllocators = &member{(*decoder).nodes, -1}
	heapProfiles     = &member{(*decoder).heaps, -1}
	members          = map[string]*member{
		"level_of_detail":  {(*decoder).detail, -1},
		"process_totals":   {(*decoder).totals, -1},
		"process_mmaps":    {(*decoder).mappings, -1},
		"allocators":       allocators,
		"allocators_graph": {(*decoder).edges, 0},
		"heaps_v2":         heapProfiles,
	}
)

// decoder adds one part to its process.
type decoder struct {
	cursor
	dump    *trace.Dump
	process *trace.Process
	// isOutline is true if it was given only the start of the part.
	isOutline bool
	names     *heapNames
	stacks    *trace.Stacks
	entries   []model.Entry // reused from node to node
}

func (r *reader) decode(p part, dump *trace.Dump) error {
	isOutline := dump.Outline && p.member.outlineBytes >= 0
	if isOutline {
		p.size = min(p.size, p.member.outlineBytes)
	}
	data, err := r.index.Fetch(p.offset, p.size)
	if err != nil {
		return err
	}
	dump.Trigger = cmp.Or(p.trigger, dump.Trigger)
	p.member.decode(&decoder{
		cursor: cursor{data: data}, dump: dump, process: dump.Process(p.pid),
		isOutline: isOutline, names: p.names, stacks: r.stacks,
	})
	return nil
}

func (d *decoder) detail() {
	if detail, known := model.ParseDetail(string(d.text())); known {
		d.dump.Detail = detail
	}
}

// amount reads a number of bytes.
func (d *decoder) amount() model.Amount {
	value, ok := d.hex()
	if !ok {
		d.process.Flag(trace.DamagedRecord)
		return model.Amount{}
	}
	return model.Known(d.process.Bytes(value, 1))
}

func (d *decoder) totals() {
	d.members(func(name []byte) {
		switch string(name) {
		case "private_footprint_bytes":
			d.process.PrivateFootprint = d.amount()
		case "resident_set_bytes":
			d.process.RSS = d.amount()
		case "peak_resident_set_size", "peak_resident_set_bytes":
			d.process.PeakRSS = d.amount()
		}
	})
}

func (d *decoder) mappings() {
	d.members(func(name []byte) {
		if string(name) != "vm_regions" {
			return
		}
		d.elements(func() {
			if region := d.region(); d.hasRoom(len(d.process.Maps)) {
				d.process.AddMapping(&region)
			}
		})
	})
}

func (d *decoder) hasRoom(rows int) bool {
	if rows >= trace.MaxRows {
		d.process.Flag(trace.TooManyRows)
	}
	return rows < trace.MaxRows
}

func (d *decoder) region() (m model.Mapping) {
	d.members(func(name []byte) {
		switch string(name) {
		case "sa":
			m.Start, _ = d.hex()
		case "sz":
			m.Size, _ = d.hex()
		case "pf":
			m.Perms = trace.Perms(uint64(d.integer()))
		case "mf":
			m.Path = d.dump.Name(d.text())
		case "bs":
			d.members(func(name []byte) { d.regionSize(name, &m) })
		}
	})
	return m
}

func (d *decoder) regionSize(name []byte, m *model.Mapping) {
	switch string(name) {
	case "pc":
		m.PrivateClean = d.amount().OrZero()
	case "pd":
		m.PrivateDirty = d.amount().OrZero()
	case "sc":
		m.SharedClean = d.amount().OrZero()
	case "sd":
		m.SharedDirty = d.amount().OrZero()
	case "sw":
		m.Swap = d.amount().OrZero()
	case "pss":
		// Windows and macOS write it as 0.
		m.PSS = d.amount().OrZero()
		d.process.MapsHavePSS = d.process.MapsHavePSS || m.PSS != 0
	}
}

func (d *decoder) nodes() {
	d.process.Answered = true
	if d.isOutline {
		if d.enter('{') && d.more() {
			d.process.Nodes = append(d.process.Nodes, model.Node{})
		}
		return
	}
	d.process.Nodes = slices.Grow(d.process.Nodes, min(bytes.Count(d.data, []byte(`guid"`)), trace.MaxRows))
	d.members(func(path []byte) {
		// Plain "global" is the sum of the global nodes, and no allocator of this process.
		if node := d.node(string(path)); node.Path != model.GlobalRoot && d.hasRoom(len(d.process.Nodes)) {
			d.process.Nodes = append(d.process.Nodes, node)
		}
	})
}

const weakFlag = 1

func (d *decoder) node(path string) model.Node {
	node, hasID := model.Node{Path: path}, false
	d.entries = d.entries[:0]
	d.members(func(name []byte) {
		switch string(name) {
		case "guid":
			node.ID, hasID = d.id(), true
		case "flags":
			node.Weak = d.integer()&weakFlag != 0
		case "attrs":
			d.members(func(name []byte) {
				if entry, ok := d.entry(name); ok && trace.KeepsEntry(&node, entry) && len(d.entries) < trace.MaxEntries {
					d.entries = append(d.entries, entry)
					if len(d.entries) == trace.MaxEntries {
						d.process.Flag(trace.FullNode)
					}
				}
			})
		}
	})
	if !hasID {
		node.ID = model.NodeID(path)
	}
	d.dump.SetEntries(&node, d.entries)
	return node
}

// id reads a node's id, which old versions let be any text.
func (d *decoder) id() uint64 {
	text := d.text()
	if id, ok := parseHex(text); ok {
		return id
	}
	return model.NodeID(string(text))
}

func (d *decoder) entry(name []byte) (entry model.Entry, ok bool) {
	var value cursor
	d.members(func(name []byte) {
		switch string(name) {
		case "type":
			entry.IsText = string(d.text()) == "string"
		case "units":
			entry.Unit = d.dump.Name(d.text())
		case "value":
			value.data = d.value()
		}
	})
	entry.Name = d.dump.Name(name)
	if entry.IsText {
		entry.Text = string(value.text())
		return entry, true
	}
	number, ok := value.hex()
	entry.Number = int64(number)
	if !ok {
		d.process.Flag(trace.DamagedRecord)
	}
	return entry, ok
}

func (d *decoder) edges() {
	d.elements(func() {
		edge, owns := model.Edge{}, true
		d.members(func(name []byte) {
			switch string(name) {
			case "source":
				edge.Source = d.id()
			case "target":
				edge.Target = d.id()
			case "importance":
				edge.Importance = int32(d.integer())
			case "type":
				owns = string(d.text()) != "retention"
			}
		})
		if owns && d.hasRoom(len(d.process.Edges)) {
			d.process.Edges = append(d.process.Edges, edge)
		}
	})
}
