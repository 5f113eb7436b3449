package findings

import (
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// visitor is an analysis that reads some of the dumps.
type visitor interface {
	// dumps returns their numbers, in order.
	dumps() []int
	see(n int, dump *model.Dump)
}

// visit loads each dump once, for all who want it, and the next one meanwhile.
func visit(recording *model.Recording, visitors ...visitor) (err error) {
	wanted := make([][]int, len(visitors))
	for i, v := range visitors {
		wanted[i] = v.dumps()
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(wanted...))))
	loaded := make(chan *model.Dump)
	go func(numbers []int) {
		defer close(loaded)
		for _, n := range numbers {
			var dump *model.Dump
			dump, err = recording.Load(n)
			if err != nil {
				return
			}
			loaded <- dump
		}
	}(all)
	for dump := range loaded {
		for i, v := range visitors {
			if _, wants := slices.BinarySearch(wanted[i], all[0]); wants {
				v.see(all[0], dump)
			}
		}
		all = all[1:]
	}
	return err
}

// mostSampledDumps keeps the analysis of a long recording quick.
const mostSampledDumps = 256

// sampleDumps returns the numbers of the dumps that fit, or of a choice of them.
func sampleDumps(recording *model.Recording, fits func(*model.Totals) bool) []int {
	return thin(recording, recording.DumpsWhere(fits))
}

// thin returns all of a few dumps. Of many it returns the first, the last, and one
// from each block of numbers. Blocks are a power of two long and their favourites
// are fixed, so that different lists mostly choose the same dumps; and the
// favourites are irregular, so that they do not fall in step with a program's rhythm.
func thin(recording *model.Recording, numbers []int) []int {
	if len(numbers) <= mostSampledDumps {
		return numbers
	}
	first, last := numbers[0], numbers[len(numbers)-1]
	block := 2
	for (last-first)/block > mostSampledDumps*2/3 {
		block *= 2
	}
	chosen := []int{first}
	for _, n := range numbers[1 : len(numbers)-1] {
		if held := &chosen[len(chosen)-1]; len(chosen) == 1 || *held/block != n/block {
			chosen = append(chosen, n)
		} else if rank(recording, n) < rank(recording, *held) {
			*held = n
		}
	}
	return append(chosen, last)
}

// rank is low for the favourite dumps: those that were asked for, which may follow a
// collection, and then any of the few that are quickest to load.
func rank(recording *model.Recording, n int) uint64 {
	const odd, few = 0x9e3779b97f4a7c15, 8
	x := uint64(n) * odd
	scrambled := (x ^ x>>32) * odd >> 32
	switch {
	case recording.Dumps[n].Trigger == model.Explicit:
		return scrambled
	case recording.Detour == nil:
		return 1<<32 | scrambled
	}
	return uint64(1+recording.Detour(n)/few)<<32 | scrambled
}
