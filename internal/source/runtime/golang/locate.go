package golang

import (
	"errors"

	"github.com/memcensus/memcensus/internal/symbol/gotable"
	"github.com/memcensus/memcensus/internal/target"
)

// landmarks are the virtual addresses of the runtime's structures.
type landmarks struct {
	table gotable.Location
	// The global variables, as the linker sorts them.
	plainData, bss, plainBSS span
	mheap, memstats          uint64
	// marked is gcController.heapMarked, or 0 if that was not found: it may lie on a page that is in swap, or
	// the runtime may still be starting.
	marked uint64
}

// isPartial reports whether another look may find more.
func (l *landmarks) isPartial() bool { return l.marked == 0 }

// The words of the runtime's moduledata.
const (
	moduleHeader    = 0
	moduleNames     = 1 // a slice, like the next two
	moduleRecords   = 13
	moduleFunctions = 16
	moduleText      = 22
	modulePlainData = 24
	moduleData      = 26
	moduleBSS       = 28
	modulePlainBSS  = 30
)

// The words of a fixalloc, the runtime's allocator for structures of one size.
const (
	allocatorSize     = 0
	allocatorCallback = 1
	allocatorArgument = 2
	allocatorCounter  = 7
)

// locate finds the runtime in a process whose executable lies bias bytes above its
// virtual addresses.
func locate(m memory, e *executable, bias uint64) (*landmarks, error) {
	module, err := findModule(m, e, bias)
	if err != nil {
		return nil, err
	}
	text, bss, plainBSS := module.span(moduleText), module.span(moduleBSS), module.span(modulePlainBSS)
	// The allocator of spans lies inside mheap. It alone has a callback, whose
	// argument is mheap, and it counts its bytes in memstats.
	const maxHeapBytes, maxSpanBytes = 1 << 20, 1 << 10
	allocator, err := m.search(bss, allocatorCounter+1, func(address uint64, w words) bool {
		mheap := w.at(allocatorArgument)
		return bss.holds(mheap) && mheap < address && address-mheap > inUseOffset && address-mheap < maxHeapBytes &&
			w.at(allocatorSize)-1 < maxSpanBytes && w.at(allocatorCallback) > text.start &&
			plainBSS.holds(w.at(allocatorCounter))
	})
	if err != nil {
		return nil, err
	}
	return &landmarks{
		table: gotable.Location{
			Header: module.at(moduleHeader) - bias, Text: text.start - bias,
			FunctionData: module.at(e.functionData) - bias,
		},
		plainData: module.span(modulePlainData).plus(-bias),
		bss:       bss.plus(-bias),
		plainBSS:  plainBSS.plus(-bias),
		marked:    findMarked(m, module, bias),
		mheap:     allocator.at(allocatorArgument) - bias,
		memstats:  allocator.at(allocatorCounter) - bias - uint64(wordSize*(e.systemCounters()+spanBytes)),
	}, nil
}

// findMarked returns the virtual address of gcController.heapMarked, or 0. It goes by the word before
// that, which is the size of the global variables that hold pointers.
func findMarked(m memory, module words, bias uint64) (found uint64) {
	globals := module.span(moduleData).size() + module.span(moduleBSS).size()
	_, _ = m.search(module.span(modulePlainBSS), 2, func(address uint64, w words) bool {
		if w.at(0) == globals && w.at(1) < maxAddress {
			found = address + wordSize - bias
		}
		return found != 0
	})
	return found
}

// findModule returns the runtime's moduledata, known by the slices that divide up the table of functions.
func findModule(m memory, e *executable, bias uint64) (words, error) {
	const maxHeaderBytes = 256
	notFound := errUnrecognized
	for _, data := range e.data() {
		module, err := m.search(data.plus(bias), e.functionData+1, func(_ uint64, w words) bool {
			return w.at(moduleNames)-w.at(moduleHeader)-1 < maxHeaderBytes &&
				w.at(moduleNames+1) == w.at(moduleNames+2) &&
				w.at(moduleRecords) == w.at(moduleFunctions) && w.at(moduleRecords) > w.at(moduleNames) &&
				data.plus(bias).holds(w.at(modulePlainData))
		})
		if errors.Is(err, target.ErrNotResident) {
			notFound = err
		} else if !errors.Is(err, errUnrecognized) {
			return module, err
		}
	}
	return nil, notFound
}
