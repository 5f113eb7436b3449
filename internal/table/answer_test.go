package table

import (
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
)

func TestALightLedgerPointsToADetailedOne(t *testing.T) {
	recording := &model.Recording{Dumps: []model.Totals{
		{Footprint: 990, Processes: 1, Detail: model.Detailed, Settled: true, HasNodes: true},
		{Footprint: 1000, Processes: 1, Detail: model.Light, Settled: true, HasNodes: true},
	}}
	if warnings := (Query{Recording: recording, At: AtPeak}).LedgerWarnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "--at 0") {
		t.Errorf("for the peak it says %q", warnings)
	}
	for _, at := range []At{AtLast, AtAll, AtDump(1)} {
		if warnings := (Query{Recording: recording, At: at}).LedgerWarnings(); warnings != nil {
			t.Errorf("for %s it says %q", at, warnings)
		}
	}
}
