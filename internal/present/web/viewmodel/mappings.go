package viewmodel

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
)

// mappingMetrics are the columns after PSS and its share. Some count a page in each process that maps it.
var mappingMetrics = []struct {
	Column
	sums bool
	of   func(*model.Mapping) int64
}{
	{column("private_dirty", "Private dirty", kindBytes, "Written, and mapped by this process alone"),
		true, func(m *model.Mapping) int64 { return m.PrivateDirty }},
	{column("private_clean", "Private clean", kindBytes, "As in its file, and mapped by this process alone"),
		true, func(m *model.Mapping) int64 { return m.PrivateClean }},
	{column("shared_dirty", "Shared dirty", kindBytes, "Written, and mapped by others too; not added up across processes"),
		false, func(m *model.Mapping) int64 { return m.SharedDirty }},
	{column("shared_clean", "Shared clean", kindBytes,
		"As in its file, and mapped by others too; not added up across processes"),
		false, func(m *model.Mapping) int64 { return m.SharedClean }},
	{column("swap", "Swapped", kindBytes, "Pages in swap"),
		true, func(m *model.Mapping) int64 { return m.Swap }},
	{column("size", "Address space", kindBytes, "What is reserved, touched or not"),
		true, func(m *model.Mapping) int64 { return int64(m.Size) }},
	{column("regions", "Regions", kindCount, "The lines of /proc/PID/maps"),
		true, func(*model.Mapping) int64 { return 1 }},
}

// A kind of mapping starts unfolded if it has over 1/20 of the PSS, in at most 12 files.
const openDivisor, maxOpenFiles = 20, 12

// region is a mapping, and the process that has it.
type region struct {
	*model.Mapping
	proc *model.ProcessInfo
}

func groupBy[K comparable](regions []region, key func(region) K) map[K][]region {
	groups := map[K][]region{}
	for _, r := range regions {
		groups[key(r)] = append(groups[key(r)], r)
	}
	return groups
}

func regionRow(name string, regions []region, total int64) *Row {
	row := &Row{Name: name}
	sums, ofSeveral := make([]int64, len(mappingMetrics)), false
	for _, r := range regions {
		row.weight, ofSeveral = row.weight+r.PSS, ofSeveral || r.proc != regions[0].proc
		for i, metric := range mappingMetrics {
			sums[i] += metric.of(r.Mapping)
		}
	}
	row.Cells = []any{row.weight, share(row.weight, cmp.Or(total, row.weight))}
	for i, metric := range mappingMetrics {
		row.Cells = append(row.Cells, sums[i])
		if ofSeveral && !metric.sums {
			row.Cells[len(row.Cells)-1] = nil
		}
	}
	return row
}

// fileRow returns the row of a file, with a row below it for each region, or for each process if there are several.
func fileRow(path string, regions []region, total int64) *Row {
	row := regionRow(cmp.Or(path, "(no file)"), regions, total)
	byProc := groupBy(regions, func(r region) *model.ProcessInfo { return r.proc })
	if len(byProc) == 1 {
		for _, r := range regions {
			part := regionRow(fmt.Sprintf("%012x", r.Start), []region{r}, total)
			part.Tag = r.Perms.String()
			row.Children = append(row.Children, part)
		}
		return row
	}
	const maxProcesses = 16
	for proc, own := range byProc {
		part := regionRow(proc.Label(), own, total)
		part.Link = Params{"process": string(filterForProcess(proc)), "row": ""}
		row.Children = append(row.Children, part)
	}
	sortRows(row.Children)
	if len(byProc) > maxProcesses {
		row.Children = row.Children[:maxProcesses]
		row.Tag = fmt.Sprintf("the largest %d of %d processes", maxProcesses, len(byProc))
	}
	return row
}

func (r request) mappings(sel selection) (*TreeTable, error) {
	view := &TreeTable{Heading: "Kind and file"}
	sel, found := r.snapSelection(&view.Panel, sel, hasMaps, "mappings")
	if !found {
		view.Empty = &EmptyState{
			Title: "No mappings were recorded", Text: "Only detailed dumps hold them.",
			Command: "memcensus snap --detail detailed -o app.census PID",
		}
		return view, nil
	}
	if sel.compares {
		return view, r.fillChanges(view, sel, "maps", "PSS of all mappings")
	}
	dump, err := r.Load(sel.at)
	if err != nil {
		return nil, err
	}
	analyzed := &ledger.AnalyzedDump{Dump: dump, Footprint: footprint.Measure(dump)} // mappings need no ownership
	s := r.addProcessMenu(&view.Panel, r.procsOf(analyzed))
	var regions []region
	for _, process := range explain.Processes(analyzed) {
		if proc := r.Proc(process.Proc); s.includes(proc) {
			for i := range process.Maps {
				regions = append(regions, region{&process.Maps[i], proc})
			}
		}
	}
	if len(regions) == 0 {
		view.Empty = &EmptyState{Title: "This dump has no mappings of this process", Text: absentProcess.Text}
		return view, nil
	}
	view.Columns = []Column{
		column("pss", "PSS", kindBytes,
			"Resident pages, each divided among those who map it. From /proc/PID/smaps; files count here, but not in the footprint."),
		column("share", "Share", kindShare, "Its part of the PSS"),
	}
	for _, metric := range mappingMetrics {
		view.Columns = append(view.Columns, metric.Column)
	}
	view.Total = regionRow("All mappings", regions, 0)
	total := view.Total.weight
	kinds := groupBy(regions, func(r region) string {
		kind, _, _ := strings.Cut(r.Category, "/")
		return cmp.Or(kind, "(unknown)")
	})
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		row := regionRow(kind, kinds[kind], total)
		for path, own := range groupBy(kinds[kind], func(r region) string { return r.Path }) {
			row.Children = append(row.Children, fileRow(path, own, total))
		}
		sortRows(row.Children)
		row.Hue, row.Open = categoryHue(kind), row.weight > total/openDivisor && len(row.Children) <= maxOpenFiles
		view.Rows = append(view.Rows, row)
	}
	sortRows(view.Rows)
	return view, nil
}
