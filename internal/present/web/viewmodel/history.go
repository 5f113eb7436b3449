package viewmodel

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
)

// amount is one row of one process in one dump.
type amount struct {
	proc  model.ProcessID
	path  string
	bytes int64
}

// amountsOf returns a dump's ledger rows, or those of its nodes that are large enough to draw.
func (f *file) amountsOf(n int, ofNodes bool) ([]amount, error) {
	return f.amounts.get(layerKey{f.key(n), ofNodes}, 2*historySamples, func() (amounts []amount, err error) {
		dump, err := f.whole.Load(n)
		if err != nil {
			return nil, err
		}
		book := ledger.Analyze(dump)
		if ofNodes {
			for i := range book.Graph.Nodes {
				node := &book.Graph.Nodes[i]
				amounts = append(amounts, amount{node.Proc, node.Path, node.Size.OrZero()})
			}
			slices.SortFunc(amounts, func(a, b amount) int { return cmp.Compare(b.bytes, a.bytes) })
			return slices.Clone(amounts[:min(len(amounts), mostAmounts)]), nil
		}
		for i := range dump.Processes {
			for _, row := range book.Rows(i) {
				amounts = append(amounts, amount{dump.Processes[i].Proc, row.Path, row.Bytes})
			}
		}
		return amounts, nil
	})
}

const (
	historySamples = 24
	mostAmounts    = 30_000
	mostHistories  = 2000
)

// evenly picks, for each of as many evenly spaced times, the nearest of some dumps.
func (f *file) evenly(numbers []int) (picked []int) {
	if len(numbers) < 3 {
		return numbers
	}
	first, last := f.Dumps[numbers[0]].Time, f.Dumps[numbers[len(numbers)-1]].Time
	for i := range numbers {
		at := first + (last-first)/time.Duration(len(numbers)-1)*time.Duration(i)
		picked = append(picked, slices.MinFunc(numbers, func(a, b int) int { return cmp.Compare((f.Dumps[a].Time - at).Abs(), (f.Dumps[b].Time - at).Abs()) }))
	}
	return picked
}

// history returns the size of the largest paths over time, with nil where none of the processes ran.
func (q question) history() (map[string][]any, error) {
	ofNodes, holds, s := q.offerTrees(&Frame{}), hasFootprint, scope(q.params["process"])
	if ofNodes {
		holds = hasNodes
	}
	samples := q.evenly(q.thinDumps(q.alike(holds), historySamples))
	sizes, present := map[string][]int64{}, make([]bool, len(samples))
	included := map[model.ProcessID]bool{0: s.includes(globalProc)}
	for id, proc := range q.Procs {
		included[id] = s.includes(proc)
	}
	for i, n := range samples {
		amounts, err := q.amountsOf(n, ofNodes)
		if err != nil {
			return nil, err
		}
		for _, a := range amounts {
			for path := a.path; included[a.proc]; path = path[:max(strings.LastIndexByte(path, '/'), 0)] {
				if sizes[path] == nil {
					sizes[path] = make([]int64, len(samples))
				}
				sizes[path][i] += a.bytes
				// A ledger has only leaves, which add to all above them.
				present[i] = true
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
	history := map[string][]any{}
	for _, path := range paths[:min(len(paths), mostHistories)] {
		values := make([]any, len(samples))
		for i, size := range sizes[path] {
			if present[i] {
				values[i] = size
			}
		}
		history[q.spell(path)] = values
	}
	return history, nil
}
