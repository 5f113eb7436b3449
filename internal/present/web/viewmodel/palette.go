package viewmodel

import (
	"maps"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
)

// Palette says which colour each category gets. A colour is an index into the nine of web/src/style/theme.css.
type Palette struct {
	// Categories has the colours of the declared heaps, and of the kernel's categories.
	Categories map[string]int `json:"categories"`
	// Spare lists the colours that other categories get, in turn.
	Spare []int `json:"spare"`
	// First lists the hues of the default dump, largest first, so that they get the first turns.
	First []string `json:"first"`
}

var (
	kernelColours = map[string]int{model.CategoryShared: 1, model.CategoryStacks: 3, model.CategoryPageTables: 7}
	// spareColours lists all colours, those that are least often declared first.
	spareColours = []int{5, 8, 4, 6, 2, 3, 7, 1, 0}
)

// A hue names what is coloured, a category or a band of processes. The page turns it into a colour.
func categoryHue(name string) string { return "category:" + name }
func processHue(band string) string  { return "process:" + band }

// palette gives each heap the colour that it declares. A heap that declares none, and has memory in
// the default dump, gets one that nothing else there has. That choice does not depend on sizes.
func (r request) palette() Palette {
	p := Palette{Categories: maps.Clone(kernelColours), Spare: slices.Clone(spareColours), First: r.largestHues()}
	heaps := append(r.declaredHeaps(), r.earlier.declaredHeaps()...)
	colourless := map[string]bool{}
	for _, heap := range slices.Backward(heaps) { // of two with one name, the first holds
		colourless[heap.Name] = heap.Colour == 0
		if heap.Colour > 0 {
			p.Categories[heap.Name] = int(heap.Colour-1) % len(spareColours)
		}
	}
	isPresent := func(name string) bool { return slices.Contains(p.First, categoryHue(name)) }
	inUse := map[int]bool{}
	for name, colour := range p.Categories {
		inUse[colour] = inUse[colour] || isPresent(name)
	}
	for _, name := range slices.Sorted(maps.Keys(colourless)) {
		free := slices.IndexFunc(p.Spare, func(colour int) bool { return !inUse[colour] })
		// One colour stays for the other categories.
		if colourless[name] && isPresent(name) && free >= 0 && len(p.Spare) > 1 {
			p.Categories[name] = p.Spare[free]
			p.Spare = slices.Delete(p.Spare, free, free+1)
		}
	}
	return p
}

// defaultAnalysis returns the default dump, or nil if there is none or it cannot be read.
func (f *file) defaultAnalysis() *ledger.AnalyzedDump {
	n := f.defaultDump()
	if n < 0 {
		return nil
	}
	analyzed, _ := f.analyzed(n) // the panel reports an error
	return analyzed
}

// declaredHeaps returns the declarations in the default dump.
func (f *file) declaredHeaps() model.Heaps {
	heaps := model.Heaps{model.Malloc}
	analyzed := f.defaultAnalysis()
	if analyzed == nil {
		return heaps
	}
	dump := analyzed.Dump
	for i := range dump.Processes {
		heaps = append(heaps, dump.Processes[i].Heaps...)
	}
	return append(heaps, dump.Heaps...)
}

// largestHues lists the processes and categories of the default dump, largest first.
func (f *file) largestHues() []string {
	analyzed := f.defaultAnalysis()
	if analyzed == nil {
		return nil
	}
	sizes := map[string]int64{}
	for _, entry := range entriesOf(f, analyzed) {
		sizes[processHue(f.bandOf(entry.proc))] += entry.size.OrZero()
		for name, bytes := range entry.subsystems {
			sizes[categoryHue(name)] += bytes
		}
	}
	return largestFirst(sizes)
}
