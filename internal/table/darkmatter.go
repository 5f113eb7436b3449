package table

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
)

// How often providers reported a block.
const (
	Unreported = iota
	ReportedOnce
	ReportedTwice
)

// UnattributedMalloc is the row of the ledger that dark matter explains.
const UnattributedMalloc = liveMalloc + "/" + ledger.Unattributed

const liveMalloc = model.CategoryMalloc + "/live"

// ParseReported checks the text of --reported.
func ParseReported(text string) (model.Amount, error) {
	if times, err := strconv.ParseInt(text, 10, 64); err == nil && times >= Unreported && times <= ReportedTwice {
		return model.Known(times), nil
	}
	return model.Amount{}, fmt.Errorf("%q is no count of reports; use 0 for none, 1 for one, or 2 for more", text)
}

func isChecked(profile model.Profile) bool {
	return slices.ContainsFunc(profile.Samples, func(s model.Sample) bool { return s.Reported.IsKnown() })
}

// checkedProcesses returns the indexes of the wanted processes whose blocks were checked.
func (q Query) checkedProcesses(dump *model.Dump) (indexes []int) {
	for i := range dump.Processes {
		if process := &dump.Processes[i]; q.wants(q.Proc(process.Proc)) && slices.ContainsFunc(process.Profiles, isChecked) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// mayBeChecked returns the checked dumps that At could mean, the most fitting first.
func (q Query) mayBeChecked() []int {
	every := q
	if q.At == AtPeak || q.At == AtFirst || q.At == AtLast {
		every.At = AtAll
	}
	numbers := every.pick(func(t *model.Totals) (int64, bool) { return 0, t.HasChecked })
	if q.At != AtFirst {
		slices.Reverse(numbers)
	}
	if q.At == AtPeak {
		slices.SortStableFunc(numbers, q.byLiveHeap)
	}
	return numbers
}

func (q Query) liveHeap(n int) int64 { return q.Dumps[n].LiveHeap.OrZero() }

// byLiveHeap orders dumps, the largest first.
func (q Query) byLiveHeap(a, b int) int { return cmp.Compare(q.liveHeap(b), q.liveHeap(a)) }

// firstChecked returns the first of some dumps in which a wanted process was checked,
// or none. One that cannot be loaded is left to whoever shows it.
func (q Query) firstChecked(numbers []int) []int {
	for _, n := range numbers {
		if dump, err := q.Load(n); err == nil && len(q.checkedProcesses(dump)) > 0 {
			return []int{n}
		}
	}
	return nil
}

// pickStacks is pick for heap profiles.
func (q Query) pickStacks() []int {
	picked := q.pickForAllHeaps()
	if peak, found := q.namedHeapPeak(picked); found {
		return []int{peak.Dump}
	}
	return picked
}

// pickForAllHeaps prefers, for the peak, a checked dump that is nearly as large as the
// largest, and with Reported it takes no other kind.
func (q Query) pickForAllHeaps() []int {
	picked := q.pick(withStacks)
	switch {
	case q.At == AtAll:
		return picked
	case q.Reported.IsKnown():
		return q.firstChecked(q.mayBeChecked())
	case q.At != AtPeak || len(picked) == 0 || len(q.Dumps) == 1:
		return picked
	}
	largest := q.liveHeap(picked[0])
	near := slices.DeleteFunc(q.mayBeChecked(), func(n int) bool { return q.liveHeap(n) < largest-largest/50 })
	return append(q.firstChecked(near), picked[0])[:1]
}

// checkReported keeps "nobody checked" from passing for "there are none".
func (q Query) checkReported() error {
	if !q.Reported.IsKnown() || q.firstChecked(q.mayBeChecked()) != nil {
		return nil
	}
	const needs = "that takes `memcensus run --heap`, providers that name their blocks, and a detailed dump such as `memcensus ctl dump` makes"
	if _, err := strconv.Atoi(string(q.At)); err == nil {
		return fmt.Errorf("dump %s does not say which blocks were reported; leave out --at to find one that does", q.At)
	}
	return errors.New("no dump says which blocks were reported: " + needs)
}

// onlyReported returns the part of a profile that was reported so many times.
func onlyReported(profile model.Profile, times model.Amount) model.Profile {
	profile.Samples = slices.DeleteFunc(slices.Clone(profile.Samples), func(s model.Sample) bool { return s.Reported != times })
	return profile
}

// DarkMatter divides the live blocks of one dump by how often providers reported them.
type DarkMatter struct {
	Number int // of the dump
	// Parts and Bytes are indexed by Unreported, ReportedOnce and ReportedTwice.
	Parts [3]Heap
	Bytes [3]int64
	// Unattributed is the sum of the processes' UnattributedMalloc rows. It is
	// unknown without the kernel's figures.
	Unattributed model.Amount
	// Problems says what the dump lacks of these processes.
	Problems []string
}

// Discrepancy returns by how much Unattributed exceeds what the blocks explain. The
// ledger takes off a block for each time that it is reported.
func (d *DarkMatter) Discrepancy() int64 {
	return d.Unattributed.OrZero() - (d.Bytes[Unreported] - d.Bytes[ReportedTwice])
}

// DarkMatter returns nil if no dump that At could mean was checked.
func (q Query) DarkMatter() (*DarkMatter, error) {
	found := q.firstChecked(q.mayBeChecked())
	if found == nil {
		return nil, nil
	}
	p, err := q.open(found[0])
	if err != nil {
		return nil, err
	}
	d := &DarkMatter{Number: p.number}
	var checked []model.ProcessProfile
	for _, i := range q.checkedProcesses(p.Dump) {
		process := &p.Dump.Processes[i]
		for _, profile := range process.Profiles {
			if isChecked(profile) {
				checked = append(checked, model.ProcessProfile{Proc: q.Proc(process.Proc), Profile: profile})
			}
		}
		for _, problem := range process.Problems {
			d.Problems = append(d.Problems, q.Proc(process.Proc).Label()+": "+problem.Text)
		}
		d.addLedger(p.Rows(i))
	}
	d.divide(Heaps(checked, Measures[0])[0])
	return d, nil
}

func (d *DarkMatter) addLedger(rows []ledger.Row) {
	for _, row := range rows {
		switch {
		case row.Path == UnattributedMalloc || row.Path == liveMalloc:
			d.Unattributed = model.Known(d.Unattributed.OrZero() + row.Bytes)
		case model.Under(row.Path, liveMalloc):
			d.Unattributed = model.Known(d.Unattributed.OrZero())
		}
	}
}

func (d *DarkMatter) divide(heap Heap) {
	for times := range d.Parts {
		part := heap
		part.Reported, part.Profiles = model.Known(int64(times)), slices.Clone(heap.Profiles)
		for i := range part.Profiles {
			part.Profiles[i].Profile = onlyReported(part.Profiles[i].Profile, part.Reported)
		}
		part.eachSample(Measures[0], func(_ *model.ProcessInfo, _ *model.Sample, bytes int64) { d.Bytes[times] += bytes })
		d.Parts[times] = part
	}
}
