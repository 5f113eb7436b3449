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

// visit loads each dump once, for all who want it.
func visit(recording *model.Recording, visitors ...visitor) error {
	wanted := make([][]int, len(visitors))
	for i, v := range visitors {
		wanted[i] = v.dumps()
	}
	all := slices.Concat(wanted...)
	slices.Sort(all)
	for _, n := range slices.Compact(all) {
		dump, err := recording.Load(n)
		if err != nil {
			return err
		}
		for i, v := range visitors {
			if _, wants := slices.BinarySearch(wanted[i], n); wants {
				v.see(n, dump)
			}
		}
	}
	return nil
}

// mostSampledDumps keeps the analysis of a long recording quick.
const mostSampledDumps = 256

// sampleDumps returns the numbers of the dumps that fit, or of a choice of them.
func sampleDumps(recording *model.Recording, fits func(*model.Totals) bool) []int {
	var numbers []int
	for n := range recording.Dumps {
		if fits(&recording.Dumps[n]) {
			numbers = append(numbers, n)
		}
	}
	return thin(numbers)
}

// thin returns all of a few dumps. Of many it returns the first, the last, and one
// from each block of numbers. Blocks are a power of two long and their favourites
// are fixed, so that different lists mostly choose the same dumps; and the
// favourites are irregular, so that they do not fall in step with a program's rhythm.
func thin(numbers []int) []int {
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
		} else if scramble(n) < scramble(*held) {
			*held = n
		}
	}
	return append(chosen, last)
}

func scramble(n int) uint64 {
	const odd = 0x9e3779b97f4a7c15
	x := uint64(n) * odd
	return (x ^ x>>32) * odd
}

// spread returns an even choice of a list, with its first and last element.
func spread[T any](list []T, most int) []T {
	if len(list) <= most {
		return list
	}
	chosen := make([]T, most)
	for i := range chosen {
		chosen[i] = list[i*(len(list)-1)/(most-1)]
	}
	return chosen
}
