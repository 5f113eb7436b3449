package ownership

import (
	"fmt"
	"strconv"

	"github.com/memcensus/memcensus/internal/model"
)

// A fault is one way for a report to be wrong. Its text has a %s for each name.
type fault string

const (
	noPath        fault = "A node has no path, and was ignored."
	negativeSize  fault = "The size of %s is negative, and was ignored."
	hugeSize      fault = "The size of %s is so large that sums would overflow, and was ignored."
	sizeOverflow  fault = "The size of %s overflows, and was cut short."
	ambiguousID   fault = "An edge refers to the id %s, which several nodes have; it was ignored."
	secondEdge    fault = "%s owns %s already, so its second edge, to %s, was ignored."
	cycle         fault = "The edge from %s to %s is part of a cycle, and was ignored."
	overClaim     fault = "%s claims more of %s than the owners of its parts have left, so some bytes are counted twice."
	entryOverflow fault = "The sum of the entry %s in %s overflows, and was cut short."
	mixedUnits    fault = "The entry %s has different units below %s, so its sum has none."
	keptNegative  fault = "%s is negative: a reporter is faulty, or several count the same bytes."
	keptTooLarge  fault = "%s is larger than its whole tree: a reporter is faulty, or several count the same bytes."
	unlikeParts   fault = "The parts of %s have different units, so it has no sum."
	manyEntries   fault = "%s would get too many entries from other nodes; some were left out."
)

// A report may repeat a fault a million times, under names of any length.
const (
	examplesPerFault = 3
	longestName      = 200
)

// problems collects the faults of each process. Its zero value is ready for use.
type problems struct {
	examples map[model.ProcessID][]string
	counts   map[culprit]int
}

type culprit struct {
	proc  model.ProcessID
	fault fault
}

func (p *problems) add(proc model.ProcessID, f fault, names ...string) {
	if p.counts == nil {
		p.examples, p.counts = map[model.ProcessID][]string{}, map[culprit]int{}
	}
	p.counts[culprit{proc, f}]++
	if p.counts[culprit{proc, f}] > examplesPerFault {
		return
	}
	quoted := make([]any, len(names))
	for i, name := range names {
		if len(name) > longestName {
			name = name[:longestName] + "…"
		}
		quoted[i] = strconv.Quote(name)
	}
	p.examples[proc] = append(p.examples[proc], fmt.Sprintf(string(f), quoted...))
}

func (p *problems) sentences() map[model.ProcessID][]string {
	unlisted := map[model.ProcessID]int{}
	for c, count := range p.counts {
		if count > examplesPerFault {
			unlisted[c.proc] += count - examplesPerFault
		}
	}
	for proc, count := range unlisted {
		p.examples[proc] = append(p.examples[proc], fmt.Sprintf("Problems like these that are not listed: %d.", count))
	}
	return p.examples
}
