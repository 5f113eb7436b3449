package viewmodel

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/units"
)

// Overview is the first response that the page needs: the header and the tabs. Only one dump is loaded for it.
type Overview struct {
	Outline  *Outline  `json:"outline"`
	Before   *Outline  `json:"before,omitzero"`
	Tabs     []string  `json:"tabs"`
	FirstTab string    `json:"firstTab"`
	Revision int       `json:"revision"`
	Live     *Live     `json:"live,omitzero"`
	Palette  Palette   `json:"palette"`
	Exported *Exported `json:"exported,omitzero"`
}

// Live is the state of a recording that was opened while it ran.
type Live struct {
	Running  bool `json:"running"`
	Tracking bool `json:"tracking"`
}

// Outcome is the result of a button of a live recording.
type Outcome struct {
	OK   bool   `json:"ok"`
	Text string `json:"text"`
	Link Params `json:"link,omitzero"`
}

// Outline describes one file: its name, its headline facts, and the time and size of each dump.
type Outline struct {
	Name     string  `json:"name"`
	Subject  string  `json:"subject"`
	Facts    []Fact  `json:"facts"`
	Duration float64 `json:"duration"`
	Peak     *Point  `json:"peak,omitzero"`
	// Opening is the dump that is selected at first, or -1 if there is none.
	Opening int `json:"opening"`
	// These have an element for each dump. Details and Triggers have a letter for each.
	Times      []float64 `json:"times"`
	Footprints []*int64  `json:"footprints"`
	Details    string    `json:"details"`
	Triggers   string    `json:"triggers"`
	// Damage lists what is wrong with the file itself.
	Damage []string `json:"damage,omitempty"`
}

// Point is a place on the timeline.
type Point struct {
	Time  float64 `json:"time"`
	Bytes int64   `json:"bytes"`
}

func (r request) isRunning() bool { return r.Live && r.End == nil }

// overview returns nil if the page has this revision already.
func (r request) overview() *Overview {
	if r.params["have"] == strconv.Itoa(r.revision) {
		return nil
	}
	o := &Overview{Outline: r.outline(), Revision: r.revision, Palette: r.palette()}
	if r.Before != nil {
		o.Before = r.earlier.outline()
	}
	if r.Live {
		o.Live = &Live{r.isRunning(), r.isTracking()}
	}
	switch {
	case r.Heap != nil:
		o.Tabs, o.FirstTab, o.Outline.Facts = []string{"heap", "findings"}, "heap", r.heapFacts()
		return o
	case len(r.Dumps) == 0 || len(r.earlier.Dumps) == 0:
		return o
	case r.Before != nil:
		o.Outline.Facts = comparePeaks(r.earlier.summary(), r.summary())
	}
	o.Tabs = []string{"processes", "breakdown", "allocations", "heap", "mappings", "frames", "findings", "tables"}
	o.FirstTab = o.Tabs[0]
	if !r.has(hasWebPage) {
		o.Tabs = slices.DeleteFunc(o.Tabs, func(tab string) bool { return tab == "frames" })
	} else {
		o.FirstTab = "frames"
	}
	if !r.has(hasFootprint) && !r.has(hasNodes) && (r.has(hasStacks) || r.has(hasFinals)) {
		o.FirstTab = "allocations"
	}
	return o
}

func (f *file) isTracking() bool {
	for _, event := range slices.Backward(f.Events) {
		if event.Kind == model.EventTrack {
			return event.Name != model.TrackStopped
		}
	}
	return f.has(hasStacks)
}

var triggerLetters = map[model.Trigger]byte{model.Peak: 'k', model.Explicit: 'e', model.AtExit: 'x'}

func (f *file) outline() *Outline {
	summary := f.summary()
	o := &Outline{Name: f.name, Subject: explain.Subject(f.Info), Opening: f.defaultDump(), Damage: f.Warnings}
	var details, triggers []byte
	for n := range f.Dumps {
		totals := &f.Dumps[n]
		var footprint *int64
		if totals.Footprint > 0 || totals.Processes == 0 {
			footprint = new(totals.Footprint)
		}
		trigger := cmp.Or(triggerLetters[totals.Trigger], 'p')
		o.Times, o.Footprints = append(o.Times, seconds(totals.Time)), append(o.Footprints, footprint)
		details, triggers = append(details, totals.Detail.String()[0]), append(triggers, trigger)
		summary.Duration = max(summary.Duration, totals.Time)
	}
	o.Details, o.Triggers, o.Duration = string(details), string(triggers), seconds(summary.Duration)

	if peak, known := summary.Peak.Get(); known {
		o.Peak, o.Facts = &Point{seconds(summary.PeakTime), peak}, []Fact{peakFact("Footprint", summary)}
		if len(f.line()) > 1 {
			o.Facts[0].Label, o.Facts[0].Note = "Peak footprint", "at "+units.Time(summary.PeakTime)
		}
	}
	if len(f.Dumps) > 1 {
		o.Facts = append(o.Facts, fact("Duration", kindSeconds, o.Duration))
	}
	o.Facts = append(o.Facts, fact("Processes", kindCount, summary.Processes), fact("Dumps", kindCount, len(f.Dumps)))
	o.Facts = append(o.Facts, f.largestAllocator(o.Opening)...)
	if f.End != nil && f.End.ExitCode.OrZero() != 0 {
		o.Facts = append(o.Facts, fact("Exit status", kindID, f.End.ExitCode.OrZero()))
	}
	return o
}

// largestAllocator returns a fact that names the program's own code with the most live bytes in a dump, or none.
func (f *file) largestAllocator(n int) []Fact {
	if n < 0 || !hasStacks(&f.Dumps[n]) {
		return nil
	}
	query := f.query(n)
	query.JoinsHeaps = true
	heaps, _ := query.Heaps(calltree.BySize)
	if len(heaps) == 0 {
		return nil
	}
	call, share := heaps[0].LargestBlamed(calltree.BySize)
	if share == 0 {
		return nil
	}
	const width = 36
	largest := fact("Allocates most", kindText, text.ShortenFunction(text.Safe(call.String()), width))
	largest.Note = fmt.Sprintf("%.0f%% of %s", 100*share, text.Safe(heaps[0].Name))
	return []Fact{largest}
}

func peakFact(label string, summary explain.Summary) Fact {
	peak := fact(label, kindBytes, table.Amount(summary.Peak))
	switch {
	case summary.LowerBound:
		peak.Sign = "≥"
	case summary.Estimated:
		peak.Sign = "~"
	}
	return peak
}

func comparePeaks(before, after explain.Summary) []Fact {
	if !before.Peak.IsKnown() || !after.Peak.IsKnown() {
		return nil
	}
	return []Fact{peakFact("Peak before", before), peakFact("Peak after", after),
		fact("Change", kindChange, after.Peak.OrZero()-before.Peak.OrZero())}
}
