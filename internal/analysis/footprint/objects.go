package footprint

import "github.com/memcensus/memcensus/internal/model"

type holder struct {
	share *Share
	model.Holding
}

// divideObjects gives each holder of an object the pages that it maps, in
// proportion, and an equal part of the rest.
func (f *Footprint) divideObjects(dump *model.Dump) {
	holders := make(map[uint32][]holder, len(dump.Objects))
	for i := range dump.Processes {
		process, share := &dump.Processes[i], &f.Shares[i]
		if !share.Known || process.Borrows != 0 {
			continue
		}
		for _, holding := range process.Holdings {
			holders[holding.Object] = append(holders[holding.Object], holder{share, holding})
		}
		share.OtherShared = process.PSSShmem.OrZero()
	}

	f.ObjectBytes = make([]int64, len(dump.Objects))
	var explained int64
	// RSS counts a page for each mapping of it, and ZGC maps its heap three times.
	repeated := map[*Share]int64{}
	for i := range dump.Objects {
		object := &dump.Objects[i]
		f.ObjectBytes[i] = f.divide(object, holders[object.ID])
		explained += f.ObjectBytes[i]
		for _, h := range holders[object.ID] {
			if h.RSS > f.ObjectBytes[i] {
				repeated[h.share] += h.RSS - f.ObjectBytes[i]
			}
		}
	}
	for i := range f.Shares {
		share := &f.Shares[i]
		share.OtherShared = max(0, share.OtherShared)
		explained += share.OtherShared
		// Such as an overlay on tmpfs, of which only the mapped part shows.
		f.LowerBound = f.LowerBound || share.OtherShared > RoundingSlack
	}
	f.addUnexplainedShared(dump, explained, repeated)
}

// RoundingSlack is what the kernel's rounding of each mapping, or a change
// between two reads, may leave unexplained without hiding an object.
const RoundingSlack = 1 << 20

func (f *Footprint) divide(object *model.Object, holders []holder) int64 {
	var mapped, mostMapped, mostShared int64
	for _, h := range holders {
		mapped, mostMapped = mapped+h.PSS, max(mostMapped, h.PSS)
		mostShared = max(mostShared, h.RSS-h.PSS)
		if object.Kind != model.Hugetlb {
			h.share.OtherShared -= h.PSS
		}
	}
	size := max(object.Size.OrZero(), mapped)
	if object.Kind == model.Hugetlb {
		size = max(size, mapped+mostShared)
	} else if most := max(object.Size.OrZero(), mostMapped); object.Size.OrZero() > 0 && mapped > most {
		// Holders are read in turn. While more of them map the pages, those read first are charged too much.
		size, mapped = most, scaleDown(holders, mapped, most)
	}
	if object.Observer {
		f.Observer += size
	}
	if !object.Counted || len(holders) == 0 {
		return size
	}

	f.LowerBound = f.LowerBound || !object.Size.IsKnown()
	if object.UsedOutside {
		f.UsedOutside += size
	}
	rest, count := size-mapped, int64(len(holders))
	for i, h := range holders {
		bytes := h.PSS + rest/count
		if int64(i) < rest%count {
			bytes++
		}
		h.share.Objects = append(h.share.Objects, ObjectShare{Object: object, Bytes: bytes, Whole: size})
	}
	return size
}

// scaleDown lowers the holders' parts from one sum to at most another, and returns the new sum.
func scaleDown(holders []holder, from, to int64) (sum int64) {
	for i := range holders {
		h := &holders[i]
		h.PSS = min(int64(float64(h.PSS)*float64(to)/float64(from)), to-sum)
		sum += h.PSS
	}
	return sum
}

// addUnexplainedShared covers processes whose mappings were not read. Their
// shared pages may overlap in any way, so all that is certain is that the group
// has at least as much as the one that maps the most.
func (f *Footprint) addUnexplainedShared(dump *model.Dump, explained int64, repeated map[*Share]int64) {
	var largest *Share
	most := explained
	for i := range dump.Processes {
		process, share := &dump.Processes[i], &f.Shares[i]
		mapped := process.RSSShmem.OrZero() + process.Hugetlb.OrZero() - repeated[share]
		if share.Estimated && mapped > most {
			largest, most = share, mapped
		}
	}
	if largest != nil {
		largest.OtherShared += most - explained
	}
}
