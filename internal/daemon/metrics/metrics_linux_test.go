package metrics

import (
	"fmt"
	"testing"

	"github.com/memcensus/memcensus/internal/daemon/programs"
	"github.com/memcensus/memcensus/internal/model"
)

func TestFoldingKeepsTheSums(t *testing.T) {
	all := []programs.Program{{Name: programs.Other, Kills: 1, Values: programs.Values{Footprint: model.Known(10)}}}
	for i := range 3 * maxPrograms {
		all = append(all, programs.Program{Name: fmt.Sprint(i), Kills: 1, Values: programs.Values{Footprint: model.Known(10)}})
	}
	shown := bounded(all)
	var kills int
	var bytes int64
	for _, p := range shown {
		kills, bytes = kills+p.Kills, bytes+p.Footprint.OrZero()
	}
	if len(shown) != 2*maxPrograms+1 || kills != len(all) || bytes != int64(10*len(all)) {
		t.Errorf("%d programs have %d kills and %d bytes", len(shown), kills, bytes)
	}
}
