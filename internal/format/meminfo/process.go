package meminfo

import (
	"maps"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/usage"
	"github.com/memcensus/memcensus/internal/model"
)

// StandIn names the figure that takes the place of the footprint.
const StandIn = "Android's private dirty and swapped memory, without graphics"

// summaryLabels has the lines of the App Summary, in the order of usage.Names.
var summaryLabels = []string{"Java Heap", "Native Heap", "Stack", "Graphics", "Code", "Private Other"}

// IsWhole reports whether the table reaches its TOTAL line.
func (r *Report) IsWhole() bool { return r.total != nil && r.total.amount("private_dirty").IsKnown() }

// Proc returns the process's identity. An app's further processes are named PACKAGE:ROLE.
func (r *Report) Proc(id model.ProcessID) model.ProcessInfo {
	_, role, _ := strings.Cut(r.Name, ":")
	return model.ProcessInfo{ID: id, Image: model.Image{PID: r.PID}, Name: r.Name, Type: role}
}

func (r *row) amount(column string) model.Amount {
	if value, ok := r.cells[column]; ok {
		return model.Known(value)
	}
	return model.Amount{}
}

func (r *row) private() usage.Private {
	return usage.Private{Dirty: r.cells["private_dirty"], Clean: r.cells["private_clean"]}
}

// owned is the row's part of the figure that stands in for the footprint.
func (r *row) owned() int64 { return r.cells["private_dirty"] + r.cells["swap"] + r.cells["swap_pss"] }

// Process returns the figures of a whole report.
func (r *Report) Process(id model.ProcessID) model.ProcessSample {
	p := model.ProcessSample{Proc: id}
	p.RSS, p.Swap, p.SwapPSS = r.total.amount("rss"), r.total.amount("swap"), r.total.amount("swap_pss")
	p.PSS = r.total.amount("pss").Plus(model.Known(-p.SwapPSS.OrZero())) // TOTAL includes what is swapped
	p.PrivateDirty, p.PrivateClean = r.total.amount("private_dirty"), r.total.amount("private_clean")
	p.SharedDirty, p.SharedClean = r.total.amount("shared_dirty"), r.total.amount("shared_clean")
	p.Swap = p.Swap.Or(p.SwapPSS)

	owned := r.total.owned()
	for _, row := range r.rows {
		if usage.IsDevice(row.label) {
			owned -= row.owned()
			p.Devices = append(p.Devices, model.DeviceMemory{Device: "graphics", Region: row.label, Bytes: row.amount("pss")})
		} else if path := ledgerPath(row.label); path != "" && row.owned() > 0 {
			p.Nodes = append(p.Nodes, model.Node{ID: model.NodeID(path), Path: path, Size: model.Known(row.owned())})
		}
		p.Nodes = append(p.Nodes, row.view("meminfo"))
	}
	p.StandIn = model.Known(owned)

	for _, row := range r.details {
		p.Nodes = append(p.Nodes, row.view("dalvik-details"))
	}
	for _, object := range r.objects {
		node := view("objects", object.name, model.Known(object.value))
		node.Unit = model.UnitCount
		if object.name == "Parcel memory" {
			node = view("parcels", object.name, model.Known(object.value<<10))
		}
		p.Nodes = append(p.Nodes, node)
	}
	for category, bytes := range r.usage().Parts {
		if bytes.IsKnown() {
			p.Nodes = append(p.Nodes, view(usage.Root, usage.Names[category], bytes))
		}
	}
	return p
}

// ledgerPath puts a row where the ledger has such memory on Linux. It is empty for a
// row that does not say what the memory is for.
func ledgerPath(label string) string {
	switch {
	case label == usage.NativeHeap:
		return model.CategoryMalloc
	case label == usage.DalvikHeap:
		return "java/heap"
	case label == usage.DalvikOther:
		return "java/runtime"
	case label == usage.BootImage:
		return "java/images"
	case label == usage.StackRow:
		return model.CategoryStacks
	case usage.IsCode(label):
		return model.CategoryCode + "/" + label
	case label == "Ashmem" || label == "Cursor":
		return model.CategoryShared + "/" + strings.ToLower(label)
	}
	return ""
}

func view(root, name string, size model.Amount) model.Node {
	path := root + "/" + strings.ReplaceAll(name, "/", "_")
	return model.Node{ID: model.NodeID(path), Path: path, Size: size, Kind: model.KindOther, View: true}
}

// view has the row's PSS as its size, and the other cells as entries.
func (r *row) view(root string) model.Node {
	node := view(root, r.label, r.amount("pss"))
	for _, column := range slices.Sorted(maps.Keys(r.cells)) {
		if column != "pss" {
			node.Entries = append(node.Entries, model.Entry{Name: column, Unit: model.UnitBytes, Number: r.cells[column]})
		}
	}
	return node
}

// usage prefers the device's own summary, whose formulas differ a little between releases.
func (r *Report) usage() (u usage.Usage) {
	if len(r.summary) == len(summaryLabels) {
		for category, label := range summaryLabels {
			u.Parts[category] = model.Known(r.summary[label])
		}
		return u
	}
	rows := map[string]usage.Private{}
	for _, row := range r.rows {
		rows[row.label] = row.private()
	}
	var jitCache usage.Private
	for _, row := range r.details {
		if row.label == usage.JITCache {
			jitCache = row.private()
		}
	}
	u = usage.OfRows(rows, jitCache)
	// Android 4.3 has neither clean pages nor these two among its figures.
	if !r.total.amount("private_clean").IsKnown() {
		u.Parts[usage.Stack], u.Parts[usage.Graphics] = model.Amount{}, model.Amount{}
	}
	return u
}
