package viewmodel

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/text"
)

// pathSize is the size of one path of one process in one dump.
type pathSize struct {
	proc  model.ProcessID
	path  string
	bytes int64
}

// pathSizesOf returns a dump's ledger rows, or those of its nodes that are large enough to draw.
func (f *file) pathSizesOf(n int, ofNodes bool) ([]pathSize, error) {
	return f.pathSizes.get(layerKey{f.key(n), ofNodes}, cachedPathSizes, func() (rows []pathSize, err error) {
		dump, err := f.uncached.Load(n)
		if err != nil {
			return nil, err
		}
		analyzed := ledger.Analyze(dump)
		if ofNodes {
			for i := range analyzed.Graph.Nodes {
				node := &analyzed.Graph.Nodes[i]
				rows = append(rows, pathSize{node.Proc, node.Path, node.Size.OrZero()})
			}
			slices.SortFunc(rows, func(a, b pathSize) int { return cmp.Compare(b.bytes, a.bytes) })
			return slices.Clone(rows[:min(len(rows), maxPathSizes)]), nil
		}
		for i := range dump.Processes {
			for _, row := range analyzed.Rows(i) {
				rows = append(rows, pathSize{dump.Processes[i].Proc, row.Path, row.Bytes})
			}
		}
		return rows, nil
	})
}

const (
	historySamples = 24
	maxPathSizes   = 30_000
	maxHistories   = 2000
)

// evenly picks, for each of as many evenly spaced times, the nearest of some dumps.
func (f *file) evenly(numbers []int) (picked []int) {
	if len(numbers) <= 2 {
		return numbers
	}
	first, last := f.Dumps[numbers[0]].Time, f.Dumps[numbers[len(numbers)-1]].Time
	for i := range numbers {
		at := first + (last-first)/time.Duration(len(numbers)-1)*time.Duration(i)
		picked = append(picked, slices.MinFunc(numbers, func(a, b int) int {
			return cmp.Compare((f.Dumps[a].Time - at).Abs(), (f.Dumps[b].Time - at).Abs())
		}))
	}
	return picked
}

// History has the size of each of the largest paths over time, with nil where none of the processes ran.
type History map[string][]*int64

func (r request) history() (History, error) {
	ofNodes, filter, s := r.addTreeMenu(&Panel{}), hasFootprint, processFilter(r.params["process"])
	if ofNodes {
		filter = hasNodes
	}
	samples := r.evenly(r.thinDumps(r.comparableDumps(filter), historySamples))
	sizes, present := map[string][]int64{}, make([]bool, len(samples))
	included := map[model.ProcessID]bool{0: s.includes(globalProc)}
	for id, proc := range r.Procs {
		included[id] = s.includes(proc)
	}
	for i, n := range samples {
		rows, err := r.pathSizesOf(n, ofNodes)
		if err != nil {
			return nil, err
		}
		for _, a := range rows {
			for path := a.path; included[a.proc]; path = path[:max(strings.LastIndexByte(path, '/'), 0)] {
				if sizes[path] == nil {
					sizes[path] = make([]int64, len(samples))
				}
				sizes[path][i] += a.bytes
				present[i] = true
				// A ledger has only leaves, which add to all above them.
				if ofNodes || path == "" {
					break
				}
			}
		}
	}
	peaks := make(map[string]int64, len(sizes))
	for path, values := range sizes {
		peaks[path] = slices.Max(values)
	}
	paths := largestFirst(peaks)
	history := History{}
	for _, path := range paths[:min(len(paths), maxHistories)] {
		values := make([]*int64, len(samples))
		for i, size := range sizes[path] {
			if present[i] {
				values[i] = &size
			}
		}
		history[text.Safe(path)] = values
	}
	return history, nil
}
