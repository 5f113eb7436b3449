package text

import (
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

var bars = []rune("▁▂▃▄▅▆▇█")

// sparkline draws the footprint from zero to its peak. Each cell shows the highest
// value of its stretch, and a value holds until the next.
func sparkline(points []model.Poll, from, to time.Duration, peak int64, cells int) string {
	line := make([]rune, cells)
	var current int64
	for i := range line {
		end := from + time.Duration(float64(to-from)*float64(i+1)/float64(cells))
		highest := int64(-1)
		for ; len(points) > 0 && points[0].Time <= end; points = points[1:] {
			current = points[0].Footprint
			highest = max(highest, current)
		}
		if highest < 0 {
			highest = current
		}
		line[i] = bars[min(max(0, int(float64(highest)/float64(peak)*float64(len(bars)))), len(bars)-1)]
	}
	return string(line)
}
