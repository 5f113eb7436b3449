package explain

import (
	"fmt"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/model"
)

// A process is an outlier if it is more than outlierFactor times the median of its like, and exceeds that by
// 1/outlierDivisor of all processes together. Up to mostOutliers of a group get a line each, and more share one.
const outlierFactor, outlierDivisor, mostOutliers = 2, 20, 3

// processLabels returns the label of a process's line. It is false for one of a kind that has no line.
type processLabels func(*model.ProcessInfo) (string, bool)

// groupProcesses gives like processes one line, and keeps outliers out of it. They are given largest first.
func (q Query) groupProcesses(processes []Process) processLabels {
	var total int64
	groups := map[string][]Process{}
	for _, process := range processes {
		key := q.groupKey(q.Proc(process.Proc))
		groups[key] = append(groups[key], process)
		total += process.Share.Bytes().OrZero()
	}
	apart := map[model.ProcessID]string{}
	var usual []*model.ProcessInfo
	for _, group := range groups {
		count := countOutliers(group, total)
		for i, process := range group {
			switch proc := q.Proc(process.Proc); {
			case i >= count:
				usual = append(usual, proc)
			case count <= mostOutliers:
				apart[proc.ID] = proc.Label()
			default:
				apart[proc.ID] = fmt.Sprintf("%s ×%d (the largest)", proc.Role(), count)
			}
		}
	}
	labels := calltree.GroupLabels(usual, q.groupKey)
	return func(proc *model.ProcessInfo) (string, bool) {
		if label, isApart := apart[proc.ID]; isApart {
			return label, true
		}
		label, found := labels[q.groupKey(proc)]
		return label, found
	}
}

// countOutliers returns how many processes at the start of a group are outliers. That is half of them at most.
func countOutliers(group []Process, total int64) int {
	median := group[len(group)/2].Share.Bytes().OrZero()
	return slices.IndexFunc(group, func(p Process) bool {
		size := p.Share.Bytes().OrZero()
		return size <= outlierFactor*median || size-median <= total/outlierDivisor
	})
}

// groupKey returns a key that is the same for processes that share a line. A server and
// the workers that it forks have one name, but different keys.
func (q Query) groupKey(proc *model.ProcessInfo) string {
	if len(proc.Labels) > 0 {
		return proc.Role() + "\x00" + proc.Labels[0]
	}
	if parent := q.Procs[proc.Parent]; parent != nil && parent.Role() == proc.Role() {
		return proc.Role() + "\x00child"
	}
	return proc.Role()
}
