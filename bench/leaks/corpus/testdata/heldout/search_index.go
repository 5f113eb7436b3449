// Healthy: builds a large index, and then makes garbage so slowly that it is seldom collected.
package main

import (
	"fmt"
	"slices"
)

func main() {
	index := map[string][]int{}
	for n := range 2_000_000 {
		word := fmt.Sprint("w", n%4000)
		index[word] = append(index[word], n)
	}
	pace(length, 60, func(n int) {
		hits := slices.Concat(index[fmt.Sprint("w", n%4000)], index[fmt.Sprint("w", n*7%4000)])
		slices.Sort(hits)
	})
}
