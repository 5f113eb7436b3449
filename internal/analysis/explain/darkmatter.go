package explain

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
)

// These say how often providers reported a block. Dark matter is the blocks that none did.
const (
	Unreported = iota
	ReportedOnce
	ReportedTwice
)

// UnattributedMalloc is the row of the ledger that dark matter explains.
const UnattributedMalloc = model.MallocLive + "/" + ledger.Unattributed

// ParseReported checks the text of --reported.
func ParseReported(text string) (model.Amount, error) {
	times, err := strconv.ParseInt(text, 10, 64)
	if err == nil && times >= Unreported && times <= ReportedTwice {
		return model.Known(times), nil
	}
	return model.Amount{}, fmt.Errorf("%q is no count of reports; use 0 for none, 1 for one, or 2 for more", text)
}

// isChecked reports whether a profile says of its blocks how often they were reported.
func isChecked(profile model.Profile) bool {
	return slices.ContainsFunc(profile.Samples, func(s model.Sample) bool { return s.Reported.IsKnown() })
}

// checkedProcesses returns the indexes of the selected processes whose blocks were checked.
func (q Query) checkedProcesses(dump *model.Dump) (indexes []int) {
	for i := range dump.Processes {
		process := &dump.Processes[i]
		if q.Selects(q.Proc(process.Proc)) && slices.ContainsFunc(process.Profiles, isChecked) {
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
	numbers := every.Pick(Unranked(func(t *model.Totals) bool { return t.HasChecked }))
	if q.At != AtFirst {
		slices.Reverse(numbers)
	}
	if q.At == AtPeak {
		slices.SortStableFunc(numbers, q.byLiveHeap)
	}
	return numbers
}

// firstChecked returns the first of some dumps in which a selected process was checked,
// or none. One that cannot be loaded is left to whoever shows it.
func (q Query) firstChecked(numbers []int) []int {
	for _, n := range numbers {
		if dump, err := q.Load(n); err == nil && len(q.checkedProcesses(dump)) > 0 {
			return []int{n}
		}
	}
	return nil
}

// checkReported returns an error if Reported is set and no dump was checked, so that
// "nobody checked" does not pass for "there are none".
func (q Query) checkReported() error {
	if !q.Reported.IsKnown() || q.firstChecked(q.mayBeChecked()) != nil {
		return nil
	}
	if _, isNumber := q.At.Number(); isNumber {
		return fmt.Errorf("dump %s does not say which blocks were reported; leave out --at to find one that does", q.At)
	}
	return errors.New("no dump says which blocks were reported: that takes `memcensus run --heap`, " +
		"providers that name their blocks, and a detailed dump such as `memcensus ctl dump` makes")
}

// onlyReported returns the part of a profile that was reported so many times.
func onlyReported(profile model.Profile, times model.Amount) model.Profile {
	profile.Samples = slices.DeleteFunc(slices.Clone(profile.Samples), func(s model.Sample) bool {
		return s.Reported != times
	})
	return profile
}

// DarkMatter divides the live blocks of one dump by how often providers reported them.
type DarkMatter struct {
	Number int // of the dump
	// Parts and Bytes are indexed by Unreported, ReportedOnce and ReportedTwice.
	Parts [3]calltree.Heap
	Bytes [3]int64
	// Unattributed is the sum of the processes' UnattributedMalloc rows. It is
	// unknown without the kernel's counters.
	Unattributed model.Amount
	// Problems says what the dump lacks of these processes.
	Problems []string
}

// Discrepancy returns by how much Unattributed exceeds what the blocks explain. The
// ledger takes off a block for each time that it is reported.
func (d *DarkMatter) Discrepancy() int64 {
	return d.Unattributed.OrZero() - (d.Bytes[Unreported] - d.Bytes[ReportedTwice])
}

// DarkMatter divides the blocks of the checked dump that fits At best. It returns nil if there is none.
func (q Query) DarkMatter() (*DarkMatter, error) {
	found := q.firstChecked(q.mayBeChecked())
	if found == nil {
		return nil, nil
	}
	analyzed, err := q.Analyze(found[0])
	if err != nil {
		return nil, err
	}
	d := &DarkMatter{Number: found[0]}
	var checked []model.ProcessProfile
	for _, i := range q.checkedProcesses(analyzed.Dump) {
		process := &analyzed.Dump.Processes[i]
		for _, profile := range process.Profiles {
			if isChecked(profile) {
				checked = append(checked, model.ProcessProfile{
					Proc: q.Proc(process.Proc), Declared: analyzed.Dump.HeapsOf(process), Profile: profile,
				})
			}
		}
		for _, problem := range process.Problems {
			d.Problems = append(d.Problems, q.Proc(process.Proc).Label()+": "+problem.Text)
		}
		d.addLedger(analyzed.Rows(i))
	}
	d.divide(calltree.Heaps(checked, calltree.LiveBytes)[0])
	return d, nil
}

func (d *DarkMatter) addLedger(rows []ledger.Row) {
	for _, row := range rows {
		switch {
		case row.Path == UnattributedMalloc || row.Path == model.MallocLive:
			d.Unattributed.Add(row.Bytes)
		case model.Under(row.Path, model.MallocLive):
			d.Unattributed.Add(0)
		}
	}
}

func (d *DarkMatter) divide(heap calltree.Heap) {
	for times := range d.Parts {
		part := heap
		part.Reported, part.Profiles = model.Known(int64(times)), slices.Clone(heap.Profiles)
		for i := range part.Profiles {
			part.Profiles[i].Profile = onlyReported(part.Profiles[i].Profile, part.Reported)
			d.Bytes[times] += liveBytes(part.Profiles[i].Profile)
		}
		d.Parts[times] = part
	}
}

func liveBytes(profile model.Profile) (bytes int64) {
	for i := range profile.Samples {
		bytes += profile.Samples[i].LiveBytes()
	}
	return bytes
}
