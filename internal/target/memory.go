package target

import (
	"io"
	"os"
	"sort"

	"github.com/memcensus/memcensus/internal/model"
)

// PageSize is the size of a page of memory.
var PageSize = uint64(os.Getpagesize())

// MaxResidentSpan is the longest range that Resident measures. A sparse mapping can span terabytes.
const MaxResidentSpan = 64 << 30

// PageState says where a page of a process is.
type PageState uint8

// The states of a page.
const (
	// Absent is a page that is unmapped, has never been touched, or is only in its file.
	Absent PageState = iota
	Swapped
	// Shared is a resident page that others map too, or the kernel's page of zeros.
	Shared
	// Private is a resident page that nothing else maps.
	Private
)

// IsResident reports whether the page can be read without a fault.
func (s PageState) IsResident() bool { return s >= Shared }

// Pages tells where the pages of an address space are.
type Pages interface {
	// PageStates describes as many pages as into holds, from the one with address on.
	PageStates(address uint64, into []PageState) error
}

// SparsePages are Pages that can pass over what is absent, at a cost that does not grow with its size.
type SparsePages interface {
	// NextOccupied returns the first page from start to end that is resident or swapped, or else end. It
	// fails where the kernel cannot tell.
	NextOccupied(start, end uint64) (uint64, error)
}

// Memory is the address space of a Process. It is not safe for concurrent use.
type Memory interface {
	Pages
	// ReaderAt reads by address, and stops with an error at the first byte whose value cannot be had
	// without a fault. An untouched anonymous page reads as the zeros that it holds, and a constant
	// that is not resident comes from its file.
	io.ReaderAt
	// ReadResident is a faster read for a caller that has just seen, through PageStates, that every
	// page is resident. state is the least of their states.
	ReadResident(into []byte, address uint64, state PageState) error
	Close()
}

// Resident returns how many bytes of a range are resident or in swap. That is unknown if the pages
// cannot be examined, or the range is longer than MaxResidentSpan.
func Resident(pages Pages, start, size uint64) model.Amount {
	const statesAtOnce = 4096
	end := start + size
	if size > MaxResidentSpan || end < start {
		return model.Amount{}
	}
	buffer := make([]PageState, min(PageCount(start, size), statesAtOnce))
	var bytes uint64
	for address := start; address < end; {
		states := buffer[:min(PageCount(address, end-address), statesAtOnce)]
		if pages.PageStates(address, states) != nil {
			return model.Amount{}
		}
		for _, state := range states {
			length := min(PageSize-address&(PageSize-1), end-address)
			if state != Absent {
				bytes += length
			}
			address += length
		}
	}
	return model.Known(int64(bytes))
}

// PageCount returns the number of pages that a range touches.
func PageCount(start, size uint64) uint64 {
	if size == 0 {
		return 0
	}
	return (start%PageSize+size-1)/PageSize + 1
}

// Run is a range of addresses whose pages are all in one state.
type Run struct {
	Start, Size uint64
	State       PageState
}

// Runs divides a range into runs. It examines every page at once, so it is for short ranges.
func Runs(pages Pages, start, size uint64) ([]Run, error) {
	states := make([]PageState, PageCount(start, size))
	if err := pages.PageStates(start, states); err != nil {
		return nil, err
	}
	var runs []Run
	for i, state := range states {
		if i == 0 || state != states[i-1] {
			runs = append(runs, Run{Start: start, State: state})
		}
		length := min(PageSize-start%PageSize, size)
		runs[len(runs)-1].Size += length
		start, size = start+length, size-length
	}
	return runs, nil
}

// ReadSparse is for a search of what a process has written. It reads the resident pages of a range,
// and gives zeros for the others. It returns how many bytes were resident, and how many in swap.
func ReadSparse(memory Memory, into []byte, address uint64) (resident, swapped uint64, err error) {
	runs, err := Runs(memory, address, uint64(len(into)))
	for _, run := range runs {
		part := into[run.Start-address:][:run.Size]
		if !run.State.IsResident() {
			clear(part)
			if run.State == Swapped {
				swapped += run.Size
			}
			continue
		}
		if err := memory.ReadResident(part, run.Start, Shared); err != nil {
			return 0, 0, err
		}
		resident += run.Size
	}
	return resident, swapped, err
}

// MappingAt returns the one of a process's mappings that holds an address, or nil.
func MappingAt(maps []model.Mapping, address uint64) *model.Mapping {
	i := sort.Search(len(maps), func(i int) bool { return maps[i].End() > address })
	if i == len(maps) || maps[i].Start > address {
		return nil
	}
	return &maps[i]
}
