package findings

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// stackKey joins the name of a stack's heap and those of its frames.
func stackKey(heap string, stack *model.Stack) string {
	return heap + "\x00" + strings.Join(stack.Names(), "\x00")
}

func heapOfKey(key string) string {
	heap, _, _ := strings.Cut(key, "\x00")
	return heap
}

// stackTable has the live bytes of each stack in a few dumps.
type stackTable map[string]*[placingDumps]int64

func (t stackTable) add(rules frameRules, profiles []model.Profile, column int) {
	for _, profile := range profiles {
		for i := range profile.Samples {
			if sample := &profile.Samples[i]; sample.HeldBytes() > 0 {
				key := stackKey(profile.Heap, sample.Stack)
				if t[key] == nil {
					t[key] = new([placingDumps]int64)
				}
				t[key][column] += sample.HeldBytes()
				rules.note(profile.Heap, sample.Stack, column, sample.HeldBytes())
			}
		}
	}
}

// explain returns the heap, and then the frames, that explain most of a rate. If no
// single stack does, it returns the frames that several share: the innermost, or if
// those are a library's, the outermost.
func (t stackTable) explain(rules frameRules, at []sighting, rate float64) cause {
	if len(at) == 0 {
		return cause{}
	}
	// In so few dumps a sawtooth can pass for growth, and so can a step. The stacks that
	// keep rising come first.
	rising := stackTable{}
	for key, bytes := range t { // Go 1.26 fails to compile maps.DeleteFunc of this type for fuzzing
		if keepsRising(bytes[:len(at)]) {
			rising[key] = bytes
		}
	}
	if found := rising.mostOf(rules, at, rate); len(found.names) > 1 {
		return found
	}
	return t.mostOf(rules, at, rate)
}

// separate returns the stacks of a few leaks that together explain a rate, or nil. Stacks that
// end in the same function of the program are one leak, unless just two callers share it.
func (t stackTable) separate(rules frameRules, at []sighting, rate float64, interval int64) []cause {
	const mostLeaks, leastPart, explained, leastSamples = 4, 0.08, 0.6, 4
	if len(at) < 2 {
		return nil
	}
	// A few samples do not show that a stack keeps growing.
	least := max(leastPart*rate, max(leastLeakBytes, leastSamples*float64(interval))/(at[len(at)-1].time-at[0].time))
	for _, grouping := range []struct{ frames, most int }{{math.MaxInt, 2}, {1, mostLeaks}} {
		var found []cause
		var total float64
		for _, group := range t.groupByOwnFrames(rules, grouping.frames) {
			var sum tally
			for _, bytes := range group {
				sum.add([]string{""}, bytes)
			}
			all := sum.children[""]
			if groupRate := all.rate(at); groupRate >= least && keepsRising(all.bytes[:len(at)]) {
				if stack := group.mostOf(rules, at, groupRate); len(stack.names) > 1 {
					found, total = append(found, cause{stack.names, groupRate}), total+groupRate
				}
			}
		}
		if len(found) <= grouping.most && total >= explained*rate {
			slices.SortFunc(found, func(a, b cause) int {
				return cmp.Or(cmp.Compare(b.rate, a.rate), slices.Compare(a.names, b.names))
			})
			return found
		}
	}
	return nil
}

// groupByOwnFrames groups the stacks by their heap and the innermost few of the program's own frames.
func (t stackTable) groupByOwnFrames(rules frameRules, count int) map[string]stackTable {
	groups := map[string]stackTable{}
	for key, bytes := range t {
		names := strings.Split(key, "\x00")
		own := slices.DeleteFunc(rules.own(names[1:]), rules.IsClosure)
		if len(own) == 0 || rules.isRuntimeOnly(own) {
			continue
		}
		name := names[0] + "\x00" + strings.Join(own[max(0, len(own)-count):], "\x00")
		if groups[name] == nil {
			groups[name] = stackTable{}
		}
		groups[name][key] = bytes
	}
	return groups
}

// keepsRising reports whether no fall is large beside the whole rise, and the second half has a part in that.
func keepsRising(bytes []int64) bool {
	const largestFallPart, leastLatePart = 4, 8
	last := bytes[len(bytes)-1]
	for i := 1; i < len(bytes); i++ {
		if bytes[i-1]-bytes[i] > (last-bytes[0])/largestFallPart {
			return false
		}
	}
	return last-bytes[(len(bytes)-1)/2] > (last-bytes[0])/leastLatePart
}

// mostOf returns the heap and the frames that explain most of a rate, or nothing.
func (t stackTable) mostOf(rules frameRules, at []sighting, rate float64) cause {
	const negligiblePart, leastHeapPart = 10_000, 3
	negligible := int64(rate * (at[len(at)-1].time - at[0].time) / negligiblePart)
	var outward, inward tally
	for key, bytes := range t {
		if slices.Max(bytes[:len(at)])-slices.Min(bytes[:len(at)]) <= negligible {
			continue
		}
		names := strings.Split(key, "\x00")
		inward.add(names, bytes)
		slices.Reverse(names[1:])
		outward.add(names, bytes)
	}
	// A heap may grow by less than its process does, since samples err and runtimes add room.
	var heapRate float64
	for _, heap := range inward.children {
		heapRate = max(heapRate, heap.rate(at))
	}
	if heapRate < rate/leastHeapPart {
		return cause{}
	}
	least := mostOfRate * min(heapRate, rate)
	if found := outward.deepest(at, least); len(found.names) > 1 && len(rules.own(found.names[1:])) > 0 {
		slices.Reverse(found.names[1:])
		return found
	}
	return inward.deepest(at, least)
}
