package footprint

import "github.com/memcensus/memcensus/internal/model"

// Devices is the device memory of one dump, with each buffer counted once.
//
// A driver says how many of a client's bytes are shared, and not with whom: they
// may be another client's too, or one of the dma-bufs. Of all that, only the
// largest set is sure to hold no buffer twice, so only its size is counted.
type Devices struct {
	// Total is unknown if no driver reports any.
	Total model.Amount
	// LowerBound is true if some bytes were left out that may be distinct.
	LowerBound bool
	// Parts[i][j] is what Processes[i].Devices[j] adds to Total.
	Parts [][]int64
}

// client identifies one opening of a driver, or a dma-buf.
type client struct {
	device string
	id     uint64
	// proc is set where there is no id, which makes the memory that process's own.
	proc model.ProcessID
}

// deviceBlock is one region of one client, and the rows that mention it.
type deviceBlock struct {
	client          client
	private, shared int64
	mentions        []*int64
}

// maxDeviceBytes keeps the sums of a damaged file from overflowing.
const maxDeviceBytes = 1 << 44

func measureDevices(dump *model.Dump, shares []Share) Devices {
	var d Devices
	blocks := d.gather(dump)
	if len(blocks) == 0 {
		return d
	}
	var buffers, allShared int64
	var largest client
	sharedBy := map[client]int64{}
	for _, b := range blocks {
		allShared += b.shared
		if b.client.device == model.DeviceDMABuf {
			buffers += b.private
			continue
		}
		sharedBy[b.client] += b.shared
		if sharedBy[b.client] > sharedBy[largest] {
			largest = b.client
		}
	}
	beyondBuffers := max(0, sharedBy[largest]-buffers)
	d.LowerBound = d.LowerBound || allShared > beyondBuffers

	for _, b := range blocks {
		bytes := b.private
		if b.client == largest {
			counted := min(b.shared, beyondBuffers)
			bytes, beyondBuffers = bytes+counted, beyondBuffers-counted
		}
		for i, part := range b.mentions {
			*part = bytes / int64(len(b.mentions)-i)
			bytes -= *part
		}
	}
	for i, parts := range d.Parts {
		for j, part := range parts {
			if dump.Processes[i].Devices[j].Bytes.IsKnown() {
				shares[i].Device.Add(part)
				d.Total.Add(part)
			}
		}
	}
	return d
}

// gather makes Parts, and returns the blocks in the order of their first mention.
func (d *Devices) gather(dump *model.Dump) (blocks []*deviceBlock) {
	type key struct {
		client
		region string
	}
	known := map[key]*deviceBlock{}
	for i := range dump.Processes {
		process := &dump.Processes[i]
		if len(process.Devices) == 0 {
			continue
		}
		if d.Parts == nil {
			d.Parts = make([][]int64, len(dump.Processes))
		}
		d.Parts[i] = make([]int64, len(process.Devices))
		for j, memory := range process.Devices {
			if !memory.Bytes.IsKnown() {
				d.LowerBound = true
				continue
			}
			k := key{client{device: memory.Device, id: memory.ID}, memory.Region}
			if memory.ID == 0 {
				k.proc = process.Proc
			}
			if known[k] == nil || memory.ID == 0 {
				bytes := min(max(0, memory.Bytes.OrZero()), maxDeviceBytes)
				shared := min(max(0, memory.Shared.OrZero()), bytes)
				known[k] = &deviceBlock{client: k.client, private: bytes - shared, shared: shared}
				blocks = append(blocks, known[k])
			}
			known[k].mentions = append(known[k].mentions, &d.Parts[i][j])
		}
	}
	return blocks
}
