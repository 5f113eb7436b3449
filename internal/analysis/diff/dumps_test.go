package diff

import (
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
)

func TestADiffPassesOverAProgramOnItsWayOut(t *testing.T) {
	for ended, want := range map[time.Duration]int{2050 * time.Millisecond: 1, 3 * time.Second: 2} {
		recording := &model.Recording{Dumps: []model.Totals{
			{Time: 0, Processes: 1, Footprint: 10}, {Time: time.Second, Processes: 1, Footprint: 80},
			{Time: 2 * time.Second, Processes: 1, Footprint: 3}, {Time: ended, Trigger: model.AtExit},
		}}
		if got, _ := pickToCompare(explain.Query{Recording: recording, At: explain.AtLast}, explain.WithProcesses); got != want {
			t.Errorf("with the end at %v, the last dump is %d, want %d", ended, got, want)
		}
	}
}
