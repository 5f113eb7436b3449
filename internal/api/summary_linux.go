package api

import (
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/api/controlpb"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/recorder"
)

// valid makes a name fit a protobuf string, which must be UTF-8.
func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func wantsMaps(request *controlpb.DumpRequest) bool {
	return request.GetMaps() == controlpb.Maps_MAPS_MODULES || request.GetMaps() == controlpb.Maps_MAPS_ALL
}

func summarize(result recorder.Result, request *controlpb.DumpRequest) *controlpb.DumpResponse {
	analyzed := ledger.Analyze(result.Dump)
	response := &controlpb.DumpResponse{
		Complete:   true,
		Footprint:  analyzed.Footprint.Total,
		LowerBound: analyzed.Footprint.LowerBound,
		Estimated:  analyzed.Footprint.Estimated || !result.Dump.Settled,
		Seconds:    result.Dump.Time.Seconds(),
	}
	if !request.GetSummaryOnly() {
		response.Dump = new(uint32(result.Number))
	}
	names := model.Recording{Procs: result.Procs}
	for _, process := range explain.Processes(analyzed) {
		proc := names.Proc(process.Proc)
		summary := &controlpb.Process{
			Pid:              int32(proc.PID),
			Proc:             uint32(proc.ID),
			Name:             valid(proc.Name),
			Type:             valid(proc.Type),
			Missing:          valid(strings.Join(process.Gaps(), "; ")),
			Footprint:        process.Share.Bytes().Pointer(),
			Rss:              process.Discounted(process.RSS).Pointer(),
			PeakRss:          process.Discounted(process.PeakRSS).Pointer(),
			PrivateFootprint: process.PrivateFootprint().Pointer(),
			SharedFootprint:  process.SharedFootprint().Pointer(),
			Swap:             process.Swap.Pointer(),
			Nodes:            chosenNodes(analyzed.Graph, proc.ID, request.GetNodeNames()),
		}
		if wantsMaps(request) {
			summary.Maps = mappings(process.Maps)
		}
		response.Complete = response.Complete && summary.Missing == ""
		response.Processes = append(response.Processes, summary)
	}
	return response
}

func chosenNodes(graph *ownership.Graph, proc model.ProcessID, names []string) []*controlpb.Node {
	var nodes []*controlpb.Node
	for n, end := graph.Of(proc); n < end && len(names) > 0; n++ {
		node := &graph.Nodes[n]
		if !slices.ContainsFunc(names, func(name string) bool { return chooses(name, node.Path) }) {
			continue
		}
		chosen := &controlpb.Node{
			Path:          valid(node.Path),
			Size:          node.Size.Pointer(),
			EffectiveSize: explain.EffectiveSize(node).Pointer(),
			Entries:       map[string]int64{},
		}
		for _, entry := range node.Entries {
			if !entry.IsText {
				chosen.Entries[valid(entry.Name)] = entry.Number
			}
		}
		nodes = append(nodes, chosen)
	}
	return nodes
}

func chooses(name, path string) bool {
	if root, ok := strings.CutSuffix(name, "/*"); ok {
		return model.Under(path, root)
	}
	return name == path || name == "*"
}

func mappings(maps []model.Mapping) []*controlpb.Mapping {
	list := make([]*controlpb.Mapping, len(maps))
	for i := range maps {
		m := &maps[i]
		list[i] = &controlpb.Mapping{
			Start: m.Start, Size: m.Size, Offset: m.Offset, Perms: m.Perms.String(),
			Path: valid(m.Path), BuildId: m.BuildID, Category: valid(m.Category),
			Pss: m.PSS, Swap: m.Swap,
			PrivateDirty: m.PrivateDirty, PrivateClean: m.PrivateClean,
			SharedDirty: m.SharedDirty, SharedClean: m.SharedClean,
		}
	}
	return list
}
