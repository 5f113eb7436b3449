package diff

import (
	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/model"
)

// ClassPrefix starts the name of a leaf for a class, which keeps it apart from a function of the same name.
const ClassPrefix = "new "

// fillStacks makes a tree in which a role holds heaps, a heap holds frames, and each stack
// ends in a leaf that is named by its class, or not at all.
func (c *Changes) fillStacks() error {
	measure, err := calltree.ParseMeasure(c.asked.Value)
	if err != nil {
		return err
	}
	c.IsCount = measure.IsCount
	byLeaf := map[*Node]*[2]counters{}
	for _, side := range Sides {
		profiles, err := c.asked.side(side).AllProfiles()
		if err != nil {
			return err
		}
		for _, profile := range profiles {
			heap := c.roleNode(side, profile.Proc.ID).Child(profile.Heap)
			if profile.Lost > 0 {
				c.warn("the %s profile of %s lost events %s, so its values may be off",
					heap.Name, heap.Parent.Name, side)
			}
			for i := range profile.Samples {
				sample := &profile.Samples[i]
				leaf := stackLeaf(heap, sample)
				add(leaf, side, measure.Of(sample))
				if byLeaf[leaf] == nil {
					byLeaf[leaf] = new([2]counters)
				}
				byLeaf[leaf][side].add(sample, profile.Interval)
			}
		}
	}
	isSameRun := c.asked.Before.Recording == c.asked.After.Recording
	for leaf, sides := range byLeaf {
		variance := varianceOfChange(sides[Before], sides[After], measure, isSameRun)
		for node := range leaf.Up() {
			node.Value.Variance += variance
		}
	}
	return nil
}

func stackLeaf(heap *Node, sample *model.Sample) *Node {
	innermost := heap.At(sample.Stack.Names()...)
	if sample.Class == "" {
		return innermost.Child("")
	}
	return innermost.Child(ClassPrefix + sample.Class)
}
