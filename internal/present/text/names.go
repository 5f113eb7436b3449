package text

import (
	"cmp"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/present/prose"
)

// nameAdvice says how to get the names that the stacks of an answer lack. A command stays on one line, to be copied.
func nameAdvice(a *prose.Narrative, style Style, reopen string) string {
	const label = "names:"
	isLeftOut := func(heap calltree.Heap) bool { return largestStacks(a, heap, style) == "" }
	advice := a.AdviseOnNames(slices.DeleteFunc(slices.Clone(a.Heaps), isLeftOut))
	if advice.Text == "" {
		return ""
	}
	lines := Labelled(label, style.Bold, advice.Text)
	if advice.Variable+advice.Flag != "" {
		reopen = cmp.Or(reopen, "memcensus report FILE")
		command := strings.TrimSpace(advice.Variable + " " + reopen + " " + advice.Flag)
		lines += strings.Repeat(" ", len(label)+1) + Safe(command) + "\n"
	}
	return lines
}
