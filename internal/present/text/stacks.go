package text

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/table"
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

// ParseStackView checks the text of --tree.
func ParseStackView(name string) (StackView, error) {
	switch view := StackView(strings.ToLower(name)); view {
	case TopDown, Inverted, Functions, Classes:
		return view, nil
	}
	return "", fmt.Errorf("%q is no view of stacks; use top-down, inverted, functions or classes", name)
}

const (
	defaultFunctionRows = 30
	answerStacks        = 5
	answerCallers       = 4
)

func heapTitle(heap table.Heap, measure table.Measure) string {
	title := heap.Name + " heap"
	if heap.AtItsPeak {
		title += " at its peak"
	}
	title += ", " + strings.ReplaceAll(measure.Name, "_", " ")
	if times, known := heap.Reported.Get(); known {
		title += " " + timesReported[times]
	}
	if heap.Period != "" {
		title += " " + heap.Period
	}
	if heap.Interval > 0 {
		title += ", sampled every " + units.Bytes(heap.Interval)
	}
	if heap.Name == model.MmapHeap {
		title += ", resident or not"
	}
	return title
}

// WriteStacks writes each heap as a tree or a list of functions. limit bounds the
// branches of a node or the rows of the list, and 0 picks by size.
func WriteStacks(w io.Writer, heaps []table.Heap, view StackView, measure table.Measure, limit int, style Style) error {
	var out strings.Builder
	if view == Classes {
		heaps = slices.DeleteFunc(slices.Clone(heaps), func(h table.Heap) bool { return !h.HasClasses() })
		if len(heaps) == 0 {
			out.WriteString(Empty("classes", "only a JVM recorded with --heap has them; use another --tree"))
		}
	}
	for i, heap := range heaps {
		if i > 0 {
			out.WriteString("\n")
		}
		layout := TreeLayout{Style: style, Kind: measure.Kind, Sampled: heap.Interval > 0, MostParts: limit, Joint: " › ", KeepsOwnLine: 2}
		if limit == 0 {
			layout.Smallest = 0.01
		}
		var tree *table.Tree
		switch view {
		case TopDown:
			tree = heap.TopDown(measure)
		case Inverted:
			tree, layout.Joint, layout.KeepsOwnLine = heap.Inverted(measure), " ‹ ", 1
		case Functions, Classes:
			out.WriteString(style.Bold(Safe(heapTitle(heap, measure))) + "\n")
			rows := limit
			if rows == 0 {
				rows = defaultFunctionRows
			}
			list := heap.Functions
			if view == Classes {
				list = heap.Classes
			}
			if err := WriteTable(&out, list(measure).Limit(rows), Plain); err != nil {
				return err
			}
			continue
		}
		if heap.Reported.OrZero() > table.Unreported {
			layout.KeepsOwnLine++ // for the reporters
		}
		tree.Name = heapTitle(heap, measure)
		out.WriteString(layout.Draw(tree))
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// largestStacks shows where most of a heap was allocated, with the nearest callers.
// A heap that is small beside the footprint is left out, and so are mappings that
// are mostly untouched.
func largestStacks(a *table.Answer, heap table.Heap, style Style) string {
	measure := table.Measures[0]
	tree := heap.Inverted(measure)
	isBesideThePoint := tree.Value < a.Peak.OrZero()/50 || heap.Name == model.MmapHeap && tree.Value > a.Peak.OrZero()
	if tree.Value <= 0 || isBesideThePoint && heap.Name != a.Heaps[0].Name {
		return ""
	}
	heap.AtItsPeak = a.At == table.AtPeak && len(a.Dumps) > 1
	tree.Name = heapTitle(heap, measure)
	prune(tree, answerCallers)
	layout := TreeLayout{
		Style: style, Kind: measure.Kind, Sampled: heap.Interval > 0,
		Smallest: 0.05, MostParts: answerStacks, Joint: " ‹ ", KeepsOwnLine: 1,
	}
	return layout.Draw(tree)
}

func prune(tree *table.Tree, depth int) {
	if depth == 0 {
		tree.Children = nil
	}
	for _, child := range tree.Children {
		prune(child, depth-1)
	}
}
