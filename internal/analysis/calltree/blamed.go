package calltree

import (
	"github.com/memcensus/memcensus/internal/analysis/origin"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/tree"
)

// ClassPrefix starts the name of a class among those of functions.
const ClassPrefix = "new "

// Blamed is a call tree from the program's own allocating code out to its nearest callers.
type Blamed struct {
	Root *tree.Sum
	// Via divides each node that is blamed by what is folded beneath it: the library's function that it
	// called, or else the class that it made.
	Via map[*tree.Sum]*tree.Sum
}

// Classifier returns one for the frames of some profiles.
func Classifier(profiles []model.ProcessProfile) *origin.Classifier {
	var heaps model.Heaps
	seen := map[string]bool{}
	for _, profile := range profiles {
		for _, heap := range profile.Declared {
			if !seen[heap.Name] {
				seen[heap.Name], heaps = true, append(heaps, heap)
			}
		}
	}
	return origin.NewClassifier(heaps)
}

// Blamed is like Inverted, without the frames of allocators, libraries and runtimes.
func (h Heap) Blamed(measure Measure) Blamed {
	blamed := Blamed{&tree.Sum{Name: h.Name}, map[*tree.Sum]*tree.Sum{}}
	classifier := Classifier(h.Profiles)
	h.eachSample(measure, func(_ *model.ProcessInfo, sample *model.Sample, value int64) {
		blame, node := origin.BlameOf(classifier.Calls(sample.Stack)), h.byReporters(blamed.Root, sample)
		if len(blame.Calls) == 0 {
			node = node.Child(model.CutName)
		}
		for i, call := range blame.Calls {
			node = node.Child(call.String())
			if via := Via(blame, sample); i == 0 && via != "" {
				if blamed.Via[node] == nil {
					blamed.Via[node] = &tree.Sum{}
				}
				tree.Add(blamed.Via[node].Child(via), value)
			}
		}
		tree.Add(node, value)
	})
	tree.SortBySize(blamed.Root)
	for _, via := range blamed.Via {
		tree.SortBySize(via)
	}
	return blamed
}

// Via names what is folded beneath the blamed call of a sample, or is empty.
func Via(blame origin.Blame, sample *model.Sample) string {
	if blame.Via == "" && sample.Class != "" {
		return ClassPrefix + sample.Class
	}
	return blame.Via
}

// LargestBlamed returns the call that is blamed for the most of a measure, and its share of the heap. That is 0 if
// there is none.
func (h Heap) LargestBlamed(measure Measure) (largest origin.Call, share float64) {
	var most, total int64
	sums, classifier := map[string]int64{}, Classifier(h.Profiles)
	h.eachSample(measure, func(_ *model.ProcessInfo, sample *model.Sample, value int64) {
		total += value
		if calls := origin.BlameOf(classifier.Calls(sample.Stack)).Calls; len(calls) > 0 {
			name := calls[0].String()
			sums[name] += value
			if sums[name] > most {
				largest, most = calls[0], sums[name]
			}
		}
	})
	return largest, float64(most) / float64(max(total, most, 1))
}
