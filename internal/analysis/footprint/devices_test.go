package footprint

import (
	"math/rand/v2"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
)

// The truth is a set of buffers, which the drivers' counters only sum up.
func TestDeviceMemoryNeverCountsABufferTwice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 2000 {
		dump := &model.Dump{Processes: make([]model.ProcessSample, 1+random.IntN(4))}
		give := func(row model.DeviceMemory) {
			for _, i := range random.Perm(len(dump.Processes))[:1+random.IntN(len(dump.Processes))] {
				dump.Processes[i].Devices = append(dump.Processes[i].Devices, row)
			}
		}
		var truth, private int64
		resident, shared := make([]int64, 1+random.IntN(3)), make([]int64, 3)
		for buffer := range random.IntN(8) {
			size := 1 + random.Int64N(1000)
			users, exported := random.Perm(len(resident))[:1+random.IntN(len(resident))], random.IntN(3) == 0
			for _, client := range users {
				resident[client] += size
				if exported || len(users) > 1 {
					shared[client] += size
				}
			}
			truth += size
			if exported {
				give(model.DeviceMemory{Device: model.DeviceDMABuf, ID: uint64(buffer + 1), Bytes: model.Known(size)})
			} else if len(users) == 1 {
				private += size
			}
		}
		for client := range resident {
			give(model.DeviceMemory{Device: "gpu", Region: "vram", ID: uint64(client + 1), Bytes: model.Known(resident[client]), Shared: model.Known(shared[client])})
		}

		footprint := Measure(dump)
		total, sum := footprint.Devices.Total.OrZero(), int64(0)
		for _, share := range footprint.Shares {
			sum += share.Device.OrZero()
		}
		mustBeExact := !footprint.Devices.LowerBound || len(resident) == 1
		if total > truth || total < private+max(shared[0], shared[1], shared[2]) || mustBeExact && total != truth || sum != total {
			t.Fatalf("round %d: the buffers have %d bytes; got %+v, in shares that sum to %d", round, truth, footprint.Devices, sum)
		}
	}
}
