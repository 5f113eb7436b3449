package table

import (
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/model"
)

// In the tree of stacks a role holds heaps, a heap holds frames, and each stack
// ends in a leaf that is named by its class, or not at all.
var stackKey = []Field[*diff.Node]{
	Of("significant", Flag, func(n *diff.Node) any { return n.IsSignificant() }),
	Of("heap", Text, func(n *diff.Node) any { return n.Path(1)[0] }),
	Of("class", Text, func(n *diff.Node) any { return Optional(strings.TrimPrefix(n.Name, classPrefix)) }),
	Of("frames", Nested, func(n *diff.Node) any { return n.Parent.Path(2) }),
}

// classPrefix keeps a class apart from a function of the same name.
const classPrefix = "new "

func (c *Changes) fillStacks(d Diff) error {
	measure, err := ParseMeasure(c.value)
	if err != nil {
		return err
	}
	c.Kind = measure.Kind
	c.key = append([]Field[*diff.Node]{Of("noise", c.Kind, func(n *diff.Node) any { return n.Noise() })}, stackKey...)
	counters := map[*diff.Node]*[2]diff.Counters{}
	for _, side := range diff.Sides {
		profiles, err := d.side(side).AllProfiles()
		if err != nil {
			return err
		}
		for _, profile := range profiles {
			heap := c.roleNode(side, profile.Proc.ID).Child(profile.Heap)
			if profile.Lost > 0 {
				c.warn("the %s profile of %s lost events %s, so its figures may be off", profile.Heap, heap.Parent.Name, sideNames[side])
			}
			for i := range profile.Samples {
				sample := &profile.Samples[i]
				leaf := stackLeaf(heap, sample)
				leaf.Add(side, measure.Of(sample))
				if counters[leaf] == nil {
					counters[leaf] = new([2]diff.Counters)
				}
				counters[leaf][side].Add(sample, profile.Interval)
			}
		}
	}
	sampling := diff.Sampling{Live: strings.HasPrefix(measure.Name, "live"), OfCount: measure.Kind == Count, SameRun: d.Before.Recording == d.After.Recording}
	for leaf, sides := range counters {
		leaf.AddVariance(sampling.Variance(sides[diff.Before], sides[diff.After]))
	}
	return nil
}

func stackLeaf(heap *diff.Node, sample *model.Sample) *diff.Node {
	if sample.Class == "" {
		return heap.At(sample.Stack.Names()...).Child("")
	}
	return heap.At(sample.Stack.Names()...).Child(classPrefix + sample.Class)
}
