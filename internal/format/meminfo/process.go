package meminfo

import (
	"maps"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

// StandIn names the metric that takes the place of the footprint.
const StandIn = "Android's private dirty and swapped memory, without graphics"

// summaryLabels has the lines of the App Summary, in the order of model.UsageCategories.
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

func (r *row) private() wellknown.Private {
	return wellknown.Private{Dirty: r.cells["private_dirty"], Clean: r.cells["private_clean"]}
}

// owned is the row's part of the metric that stands in for the footprint.
func (r *row) owned() int64 { return r.cells["private_dirty"] + r.cells["swap"] + r.cells["swap_pss"] }

// Process returns the sizes of a whole report.
func (r *Report) Process(id model.ProcessID) model.ProcessSample {
	p := model.ProcessSample{Proc: id}
	p.RSS, p.Swap, p.SwapPSS = r.total.amount("rss"), r.total.amount("swap"), r.total.amount("swap_pss")
	p.PSS = r.total.amount("pss").Plus(model.Known(-p.SwapPSS.OrZero())) // TOTAL includes what is swapped
	p.PrivateDirty, p.PrivateClean = r.total.amount("private_dirty"), r.total.amount("private_clean")
	p.SharedDirty, p.SharedClean = r.total.amount("shared_dirty"), r.total.amount("shared_clean")
	p.Swap = p.Swap.Or(p.SwapPSS)

	owned := r.total.owned()
	for _, row := range r.rows {
		if wellknown.IsDeviceRow(row.label) {
			owned -= row.owned()
			p.Devices = append(p.Devices, model.DeviceMemory{Device: "graphics", Region: row.label, Bytes: row.amount("pss")})
		} else if path := ledgerPath(row.label); path != "" && row.owned() > 0 {
			p.Nodes = append(p.Nodes, model.Node{ID: model.NodeID(path), Path: path, Size: model.Known(row.owned())})
		}
		p.Nodes = append(p.Nodes, row.view(wellknown.MeminfoRoot))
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
	summary := r.appSummary()
	for i, category := range model.UsageCategories {
		if bytes, known := summary[category]; known {
			p.Nodes = append(p.Nodes, view(wellknown.SummaryRoot, wellknown.SummaryNames[i], model.Known(bytes)))
		}
	}
	p.Usage = wellknown.AndroidUsage(&p)
	return p
}

// ledgerPath returns the path at which the ledger has a row's memory on Linux. It is empty for a
// row that does not say what the memory is for.
func ledgerPath(label string) string {
	switch {
	case label == wellknown.NativeHeap:
		return model.CategoryMalloc
	case label == wellknown.DalvikHeap:
		return "java/heap"
	case label == wellknown.DalvikOther:
		return "java/runtime"
	case label == wellknown.BootImage:
		return "java/images"
	case label == wellknown.StackRow:
		return model.CategoryStacks
	case wellknown.IsCodeRow(label):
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

// view returns a node with the row's PSS as its size, and the other cells as entries.
func (r *row) view(root string) model.Node {
	node := view(root, r.label, r.amount("pss"))
	for _, column := range slices.Sorted(maps.Keys(r.cells)) {
		if column != "pss" {
			node.Entries = append(node.Entries, model.Entry{Name: column, Unit: model.UnitBytes, Number: r.cells[column]})
		}
	}
	return node
}

// appSummary returns the App Summary. It prefers the device's own, whose formulas differ a little between releases.
func (r *Report) appSummary() map[model.UsageCategory]int64 {
	if len(r.summary) == len(summaryLabels) {
		summary := map[model.UsageCategory]int64{}
		for i, label := range summaryLabels {
			summary[model.UsageCategories[i]] = r.summary[label]
		}
		return summary
	}
	rows := map[string]wellknown.Private{}
	for _, row := range r.rows {
		rows[row.label] = row.private()
	}
	var jitCache wellknown.Private
	for _, row := range r.details {
		if row.label == wellknown.JITCache {
			jitCache = row.private()
		}
	}
	summary := wellknown.AppSummary(rows, jitCache)
	// Android 4.3 reports neither clean pages nor these two.
	if !r.total.amount("private_clean").IsKnown() {
		delete(summary, model.UsageStack)
		delete(summary, model.UsageGraphics)
	}
	return summary
}
