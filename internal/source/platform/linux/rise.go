package linux

import "os"

var pageSize = int64(os.Getpagesize())

const (
	// leastRise is above the error of the kernel's RSS counters on a small machine. See rssCounters for others.
	leastRise = 256 << 10
	// fileFaultPages is how many pages of a file one read fault is taken to map. The kernel maps up to 16.
	fileFaultPages = 8
	// fileFaultAllowance covers the faults with which a program loads its code.
	fileFaultAllowance = 2 << 20
	// overshootPart is the part of a rise by which its faults may exceed it, and still be just enough.
	overshootPart = 4
)

// hugePageSize is what one entry of the second level of page tables maps.
var hugePageSize = pageSize / 8 * pageSize

// rise is a gain in RSS of which only the size is known. The kernel's high-water mark counts
// mapped files too, which are no part of the footprint, and page faults tell the two apart.
type rise struct {
	bytes, faults int64
	// hugeFaults are those of the whole machine that gave a transparent huge page.
	hugeFaults int64
}

// written returns the part that was written a page at a time, as anonymous memory is.
func (r rise) written() int64 {
	return max(0, min(r.bytes, (fileFaultPages*r.faults*pageSize-r.bytes)/(fileFaultPages-1)))
}

// mayBeHuge reports whether so much lacks faults that hugeFaults could matter.
func (r rise) mayBeHuge() bool { return r.bytes-r.written() >= hugePageSize }

// anonymous returns the least and the most of it that was no file. Huge pages prove
// something only if they are just enough, since other programs may have caused them.
func (r rise) anonymous() (least, most int64) {
	least = r.written()
	huge := min(r.hugeFaults, r.faults) * hugePageSize
	most = max(0, min(r.bytes, least+huge))
	if huge > 0 && r.faults*pageSize+huge <= r.bytes+r.bytes/overshootPart && r.hugeFaults <= r.faults {
		least = most
	}
	return least, most
}

// anonymousWithin is anonymous for a rise whose size may be off by margin.
func (r rise) anonymousWithin(margin int64) (least, most int64) {
	lower, higher := r, r
	lower.bytes, higher.bytes = r.bytes-margin, r.bytes+margin
	least, _ = lower.anonymous()
	sure, most := r.anonymous()
	_, further := higher.anonymous()
	return min(least, sure), max(most, further)
}

// withPageTables adds those that map an amount of memory.
func withPageTables(bytes int64) int64 { return bytes + bytes/(pageSize/8) }
