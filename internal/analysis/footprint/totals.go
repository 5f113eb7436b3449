package footprint

import (
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// Summarize returns a dump's entry on the timeline.
func Summarize(dump *model.Dump) model.Totals {
	footprint := Measure(dump)
	totals := model.Totals{
		Time:       dump.Time,
		Trigger:    dump.Trigger,
		Detail:     dump.Detail,
		Settled:    dump.Settled,
		Partial:    dump.Partial,
		Footprint:  footprint.Total,
		FileBacked: footprint.FileBacked,
		Device:     footprint.Devices.Total,
		Exclusive:  footprint.Exclusive,
		LowerBound: footprint.LowerBound,
		Estimated:  footprint.Estimated,
		Margin:     dump.Margin,
		Processes:  len(dump.Processes),
		HasWebPage: len(dump.WebPage.Entries) > 0,
	}
	addProfiles := func(profiles []model.Profile) {
		for _, profile := range profiles {
			totals.LiveHeap.Add(0)
			for i := range profile.Samples {
				totals.LiveHeap.Add(profile.Samples[i].LiveBytes())
				totals.HasChecked = totals.HasChecked || profile.Samples[i].Reported.IsKnown()
			}
		}
	}
	for i := range dump.Processes {
		process := &dump.Processes[i]
		if process.Missing != "" || slices.ContainsFunc(process.Problems, model.Problem.IsGap) {
			totals.Missing++
		}
		totals.HasMaps = totals.HasMaps || len(process.Maps) > 0
		totals.HasNodes = totals.HasNodes || hasNodes(dump, process)
		addProfiles(process.Profiles)
	}
	for _, departure := range dump.Departed {
		if departure.Final {
			totals.HasFinals = true
		} else {
			addProfiles(departure.Profiles)
		}
	}
	return totals
}

// hasNodes reports whether a process has nodes, leaving aside a lone one with a collector's counters.
func hasNodes(dump *model.Dump, process *model.ProcessSample) bool {
	if len(process.Nodes) == 1 {
		return dump.HeapsOf(process).RoleOf(process.Nodes[0].Path) != model.RoleCollector
	}
	return len(process.Nodes) > 0
}
