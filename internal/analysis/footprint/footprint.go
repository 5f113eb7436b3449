// Package footprint turns the kernel's counters for a group of processes into
// one total, and divides it so that the shares add up exactly.
package footprint

import "github.com/memcensus/memcensus/internal/model"

// Footprint is the footprint of one dump. Amounts are bytes.
type Footprint struct {
	Total  int64
	Shares []Share // in the order of the dump's processes
	// ObjectBytes holds what each of the dump's objects occupies, or as much of
	// it as is mapped where its size could not be read.
	ObjectBytes []int64
	// LowerBound is true if some memory certainly went uncounted, and Estimated
	// if some was counted from cheap counters, which repeat inherited pages, or if the dump has a margin.
	LowerBound, Estimated bool
	// UsedOutside is the part of Total that other processes use too.
	UsedOutside int64
	// Exclusive is the part that no other process uses, where that was measured.
	Exclusive model.Amount

	// These stand beside the footprint.
	FileBacked model.Amount
	Pinned     model.Amount // of FileBacked; needs the mappings
	Observer   int64        // what memcensus itself holds inside the target
	Devices    Devices
}

// Share is one process's part of the footprint.
type Share struct {
	Known     bool
	Estimated bool
	// Anonymous includes Swapped.
	Anonymous, Swapped int64
	PageTables         int64
	Objects            []ObjectShare
	// OtherShared is shared memory that belongs to no object that we know.
	OtherShared int64
	// Discount is the observer's part of Anonymous, or the whole share of its own process.
	Discount int64
	// Requested is the part of Discount that our heap dumps and collections have added.
	Requested int64
	// Device is its part of the device memory, which stands beside the footprint.
	// It is unknown if no driver reports any for the process.
	Device model.Amount
}

// ObjectShare is one process's part of a shared-memory object.
type ObjectShare struct {
	Object *model.Object
	Bytes  int64
	Whole  int64 // what all holders are charged together
}

// Shared returns the process's part of all shared memory.
func (s *Share) Shared() int64 {
	total := s.OtherShared
	for _, part := range s.Objects {
		total += part.Bytes
	}
	return total
}

// Bytes returns the whole share.
func (s *Share) Bytes() model.Amount {
	if !s.Known {
		return model.Amount{}
	}
	return model.Known(s.Anonymous + s.PageTables + s.Shared() - s.Discount)
}

// Measure returns the footprint of a dump.
func Measure(dump *model.Dump) *Footprint {
	footprint := &Footprint{Shares: make([]Share, len(dump.Processes))}
	for i := range dump.Processes {
		process := &dump.Processes[i]
		footprint.Shares[i] = privateShare(process)
		if process.Borrows == 0 {
			footprint.addFileBacked(process)
		}
	}
	footprint.divideObjects(dump)
	footprint.Devices = measureDevices(dump, footprint.Shares)

	var pageTables, shared int64
	for i := range footprint.Shares {
		share := &footprint.Shares[i]
		if dump.Processes[i].Observer {
			share.Discount = share.Anonymous + share.PageTables + share.Shared()
		}
		share.Estimated = share.Estimated || share.Known && dump.Margin > 0
		footprint.Total += share.Bytes().OrZero()
		footprint.Observer += share.Discount
		footprint.Estimated = footprint.Estimated || share.Estimated
		footprint.LowerBound = footprint.LowerBound || !share.Known && !dump.Processes[i].Gone
		pageTables += share.PageTables
		shared += share.Shared()
	}
	footprint.Exclusive = dump.Exclusive.Plus(model.Known(pageTables + shared - footprint.UsedOutside))
	return footprint
}

func privateShare(process *model.ProcessSample) Share {
	share := Share{Known: true, PageTables: process.PageTables.OrZero()}
	switch {
	case process.Borrows != 0:
		return Share{Known: true}
	case process.StandIn.IsKnown():
		share.Estimated = true
		share.Anonymous = max(0, process.StandIn.OrZero())
		share.Swapped = min(process.SwapPSS.Or(process.Swap).OrZero(), share.Anonymous)
	case process.PSSAnon.IsKnown():
		share.Swapped = process.SwapPSS.OrZero()
		share.Anonymous = process.PSSAnon.OrZero() + share.Swapped
	case process.RSS.IsKnown():
		share.Estimated = true
		resident := process.RSSAnon.Or(process.RSS).OrZero()
		share.Anonymous = max(0, resident+process.Swap.OrZero()-process.BorneByOthers.OrZero())
		share.Swapped = min(process.Swap.OrZero(), share.Anonymous)
	default:
		return Share{}
	}
	share.Discount = min(ObserverBytes(process), share.Anonymous)
	share.Requested = min(max(0, process.Requested), share.Anonymous-share.Discount)
	share.Discount += share.Requested
	return share
}

// ObserverBytes returns the private memory that observing has added to a process.
func ObserverBytes(process *model.ProcessSample) int64 {
	resident, _ := process.Entry(model.TracingRoot, model.ResidentEntry)
	return max(0, resident.Number)
}

func (f *Footprint) addFileBacked(process *model.ProcessSample) {
	if process.PSSFile.IsKnown() {
		f.FileBacked.Add(process.PSSFile.OrZero())
	}
	if len(process.Maps) == 0 {
		return
	}
	f.Pinned.Add(0)
	for i := range process.Maps {
		if m := &process.Maps[i]; m.Pinned && !model.Under(m.Category, model.CategoryShared) {
			f.Pinned.Add(m.PSS - m.AnonymousPSS())
		}
	}
}
