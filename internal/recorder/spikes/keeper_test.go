package spikes

import (
	"testing"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

func TestSharedMemoryThatOutlivesAHolderIsNoSpike(t *testing.T) {
	const half = 50 << 20
	var k Keeper
	k.Add(Poll{Footprint: 2 * half, Shares: []source.Share{
		{Proc: 1, Name: "stays", Now: half, Before: half, Low: half, IsOld: true},
		{
			Proc: 2, Name: "ends", Ended: true, Before: half, Shared: half, IsOld: true,
			Proven: source.Bound{Bytes: half, Evidence: model.SeenByPoll},
		},
	}})
	for _, spike := range k.Take(nil, nil) {
		if spike.Bytes > 2*half {
			t.Errorf("got %+v", spike)
		}
	}
}
