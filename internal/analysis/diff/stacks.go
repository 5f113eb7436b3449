package diff

import (
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/origin"
	"github.com/memcensus/memcensus/internal/model"
)

// fillStacks makes a tree in which a role holds heaps, a heap holds frames, and each stack
// ends in a leaf that is named by its class, or not at all.
func (c *Changes) fillStacks() error {
	measure, err := calltree.ParseMeasure(c.asked.Value)
	if err != nil {
		return err
	}
	c.IsCount, c.HasResident = measure.IsCount, map[string]bool{}
	var sides [2][]model.ProcessProfile
	for _, side := range Sides {
		sides[side], err = c.asked.side(side).AllProfiles()
		if err != nil {
			return err
		}
	}
	c.noteResident(sides)
	// Sampling errs by the size of a stack's blocks, so stacks that share a summary's leaf are counted apart.
	type stackAt struct {
		leaf  *Node
		names string
	}
	byStack, summary := map[stackAt]*[2]counters{}, blamedStacks{}
	for _, side := range Sides {
		profiles := sides[side]
		classifier := calltree.Classifier(profiles)
		for _, profile := range profiles {
			heap := c.roleNode(side, profile.Proc.ID).Child(profile.Heap)
			if profile.Lost > 0 {
				c.warn("the %s profile of %s lost events %s, so its values may be off",
					heap.Name, heap.Parent.Name, side)
			}
			measure := measure
			if (c.asked.isSummary || c.asked.BySize) && c.HasResident[profile.Heap] {
				measure = calltree.ResidentBytes
			}
			for i := range profile.Samples {
				sample := &profile.Samples[i]
				var at stackAt
				if c.asked.isSummary {
					blame := origin.BlameOf(classifier.Calls(sample.Stack))
					at.leaf = summary.leaf(heap, blame, calltree.Via(blame, sample), side, measure.Of(sample))
					at.names = strings.Join(append(sample.Stack.Names(), sample.Class), "\x00")
				} else {
					at.leaf = stackLeaf(heap, sample)
				}
				add(at.leaf, side, measure.Of(sample))
				if byStack[at] == nil {
					byStack[at] = new([2]counters)
				}
				byStack[at][side].add(sample, profile.Interval)
			}
		}
	}
	isSameRun := c.asked.Before.Recording == c.asked.After.Recording
	for at, sums := range byStack {
		variance := varianceOfChange(sums[Before], sums[After], measure, isSameRun)
		for node := range at.leaf.Up() {
			node.Value.Variance += variance
		}
	}
	if c.asked.isSummary {
		c.Blamed = summary.details()
	}
	return nil
}

// noteResident finds the heaps whose resident bytes are known on each side that has the heap.
func (c *Changes) noteResident(sides [2][]model.ProcessProfile) {
	for _, profiles := range sides {
		for _, heap := range calltree.Heaps(profiles, calltree.BySize) {
			soFar, isSeen := c.HasResident[heap.Name]
			c.HasResident[heap.Name] = heap.HasResident() && (soFar || !isSeen)
		}
	}
}

func stackLeaf(heap *Node, sample *model.Sample) *Node {
	innermost := heap.At(sample.Stack.Names()...)
	if sample.Class == "" {
		return innermost.Child("")
	}
	return innermost.Child(calltree.ClassPrefix + sample.Class)
}
