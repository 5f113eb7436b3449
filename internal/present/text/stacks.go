package text

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/prose"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/tree"
	"github.com/memcensus/memcensus/internal/units"
)

// StackView is the value of --tree.
type StackView string

// The ways to show stacks as text.
const (
	TopDown   StackView = "top-down"
	Inverted  StackView = "inverted"
	Functions StackView = "functions"
	Classes   StackView = "classes"
)

const (
	defaultFunctionRows = 30
	answerStacks        = 5
	// A heap below 1/smallHeapDivisor of the peak is left out of the answer.
	smallHeapDivisor = 50
)

// heapTitle names a heap and what is shown of it. period says when its blocks were allocated, or is empty.
func heapTitle(heap calltree.Heap, measure calltree.Measure, period string) string {
	title := heap.Name + " heap"
	if heap.AtItsPeak {
		title += " at its peak"
	}
	title += ", " + strings.ReplaceAll(measure.Name, "_", " ")
	if times, known := heap.Reported.Get(); known {
		title += " " + timesReported[times]
	}
	if period != "" {
		title += " " + period
	}
	if heap.Interval > 0 {
		title += ", sampled every " + units.Bytes(heap.Interval)
	}
	if heap.Name == model.MmapHeap && measure.Name != calltree.ResidentBytes.Name {
		title += ", resident or not"
	}
	return title
}

// WriteStacks writes each heap as a tree or a list of functions. limit bounds the
// branches of a node or the rows of the list, and 0 picks by size.
func WriteStacks(w io.Writer, heaps []calltree.Heap, view StackView, measure calltree.Measure,
	period string, limit int, style Style,
) error {
	var out strings.Builder
	if view == Classes {
		heaps = slices.DeleteFunc(slices.Clone(heaps), func(h calltree.Heap) bool { return !h.HasClasses() })
		if len(heaps) == 0 {
			out.WriteString(Empty("classes", prose.NoClasses))
		}
	}
	if measure.Name == calltree.ResidentBytes.Name {
		heaps = slices.DeleteFunc(slices.Clone(heaps), func(h calltree.Heap) bool { return !h.HasResident() })
		if len(heaps) == 0 {
			out.WriteString(Empty("resident bytes", prose.NoResident))
		}
	}
	for i, heap := range heaps {
		if i > 0 {
			out.WriteString("\n")
		}
		measure := measure.For(heap.Profiles...)
		layout := TreeLayout{
			Style: style, Kind: table.KindOf(measure.IsCount), Title: heapTitle(heap, measure, period),
			Sampled: heap.Interval > 0, MaxParts: limit, Joint: calls, KeepsOwnLine: 2,
		}
		if limit == 0 {
			layout.Smallest = smallestPart
		}
		var root *tree.Sum
		switch view {
		case TopDown:
			root = heap.TopDown(measure)
		case Inverted:
			root, layout.Joint, layout.KeepsOwnLine = heap.Inverted(measure), calledBy, 1
		case Functions, Classes:
			out.WriteString(style.Bold(Safe(layout.Title)) + "\n")
			list := table.Functions
			if view == Classes {
				list = table.Classes
			}
			rows := list(heap, measure).Limit(cmp.Or(limit, defaultFunctionRows))
			if err := WriteTable(&out, rows, Plain); err != nil {
				return err
			}
			continue
		}
		if heap.Reported.OrZero() > explain.Unreported {
			layout.KeepsOwnLine++ // for the reporters
		}
		out.WriteString(layout.Draw(root))
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// largestStacks shows where most of a heap was allocated, by the program's own code and its nearest callers.
// A heap that is small beside the footprint is left out, and so are mappings that
// may be mostly untouched, or that other rows of the ledger explain.
func largestStacks(a *prose.Narrative, heap calltree.Heap, style Style) string {
	measure := calltree.BySize.For(heap.Profiles...)
	blamed := heap.Blamed(measure)
	root := blamed.Root
	isBesideThePoint := root.Value < a.Peak.OrZero()/smallHeapDivisor ||
		heap.Name == model.MmapHeap && (root.Value > a.Peak.OrZero() || repeatsOtherHeap(a))
	if root.Value <= 0 || isBesideThePoint && heap.Name != a.Heaps[0].Name {
		return ""
	}
	heap.AtItsPeak = a.At == explain.AtPeak && len(a.Dumps) > 1
	layout := TreeLayout{
		Style: style, Kind: table.Bytes, Title: heapTitle(heap, measure, ""), Sampled: heap.Interval > 0,
		Smallest: smallestStack, MaxParts: answerStacks, Joint: calledBy, KeepsOwnLine: 1, Via: blamed.Via,
	}
	if len(layout.Title) > roomBeside(valuesWidth, "") {
		layout.Title, _, _ = strings.Cut(layout.Title, " every ") // the heap's name matters more than the interval
	}
	return layout.Draw(root)
}

// repeatsOtherHeap reports whether a runtime maps its heap, and little else in the ledger is known by who mapped it.
func repeatsOtherHeap(a *prose.Narrative) bool {
	hasRuntime := slices.ContainsFunc(a.Heaps, func(h calltree.Heap) bool {
		return slices.ContainsFunc(h.Profiles, func(p model.ProcessProfile) bool { return p.Reserves })
	})
	if !hasRuntime || a.ByKind == nil {
		return false
	}
	return cmp.Or(a.ByKind.Find(model.MmapHeap), &tree.Sum{}).Value < a.Peak.OrZero()/smallHeapDivisor
}
