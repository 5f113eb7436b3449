// Leaks: a histogram for each path, and the paths hold ids. A large catalogue makes collections rare.
package main

import (
	"fmt"
	"runtime"
)

type product struct{ name, text string }

func main() {
	catalogue := map[int]*product{}
	for id := range 150_000 {
		catalogue[id] = &product{fmt.Sprint("product ", id), fmt.Sprintf("%200d", id)}
	}
	histograms := map[string]*[256]float64{}
	pace(length, 120, func(n int) {
		path := fmt.Sprintf("/orders/%d/%s", n, catalogue[n%len(catalogue)].name)
		histograms[path] = new([256]float64)
		histograms[path][n%256]++
	})
	runtime.KeepAlive(histograms)
}
