package viewmodel

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/analysis/findings"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/units"
)

// Findings holds the findings and warnings of a whole file.
type Findings struct {
	Findings []Finding `json:"findings"`
	Warnings []string  `json:"warnings"`
	Notes    []Note    `json:"notes"`
}

// Finding is one finding as a sentence, with a link to its evidence.
type Finding struct {
	Kind  string `json:"kind"`
	Text  string `json:"text"`
	Facts []Fact `json:"facts"`
	Link  Params `json:"link,omitzero"`
}

func (r request) findings() (*Findings, error) {
	if r.Heap != nil {
		return r.heapFindings(), nil
	}
	narrative, err := r.explanation()
	if err != nil {
		return nil, err
	}
	isDamage := func(warning string) bool { return slices.Contains(r.Warnings, warning) } // it has a banner
	found := &Findings{Warnings: sentences(slices.DeleteFunc(slices.Clone(narrative.Warnings), isDamage))}
	for _, finding := range narrative.Findings {
		found.Findings = append(found.Findings, r.finding(finding))
	}
	note := func(text string) { found.Notes = append(found.Notes, Note{Text: text}) }
	if r.Before != nil {
		note("The findings and warnings are those of " + r.name + ".")
	}
	if reason := narrative.Leaks.TooShort; reason != "" && len(r.Dumps) > 1 {
		note(titleOf(reason[:1]) + reason[1:] + ".")
	}
	for _, sentence := range narrative.Leaks.Verdict() {
		note(sentence)
	}
	if end := r.End; end != nil && end.RecorderPeakRSS.IsKnown() {
		note(fmt.Sprintf("Recording took %s of CPU time and %s of memory, outside the target.",
			units.Time(end.RecorderCPU), units.Bytes(end.RecorderPeakRSS.OrZero())))
	}
	return found, nil
}

func (r request) finding(f findings.Finding) Finding {
	shown := Finding{Kind: f.Kind, Text: f.Text, Facts: []Fact{fact("At", kindSeconds, seconds(f.Time))}}
	if f.Bytes.IsKnown() {
		shown.Facts = append(shown.Facts, fact("Size", kindBytes, table.Amount(f.Bytes)))
	}
	dump, known := f.Dump.Get()
	if !known {
		dump = int64(max(slices.IndexFunc(r.Dumps, func(t model.Totals) bool { return t.Time > f.Time })-1, 0))
	}
	shown.Link = Params{"tab": "processes", "at": fmt.Sprint(dump), "tree": ledgerTree}
	for key := range strings.FieldsSeq("since process heap measure reported shape zoom row search from to") {
		shown.Link[key] = ""
	}
	if f.Proc != 0 {
		shown.Link["row"] = string(filterForProcess(r.Proc(f.Proc)))
	}
	switch f.Kind {
	case findings.Leak:
		r.addGrowth(&shown, f.Growth)
	case findings.Fragmentation:
		shown.Link["tab"], shown.Link["process"], shown.Link["row"] = "breakdown", shown.Link["row"], model.MallocFree
	case findings.Unsharing:
		shown.Link["tab"], shown.Link["process"], shown.Link["row"] = "mappings", shown.Link["row"], ""
	}
	return shown
}

// addGrowth adds the rate of a leak, and links to the change over its time range,
// in the row or the stack that explains it.
func (r request) addGrowth(shown *Finding, growth *findings.Growth) {
	shown.Facts[0] = fact("From", kindSeconds, seconds(r.Dumps[growth.FromDump].Time))
	shown.Facts = append(shown.Facts, fact("Per hour", kindChange, int64(growth.Rate*time.Hour.Seconds())),
		fact("Confidence", kindShare, growth.Confidence))
	if growth.TimeLeft > 0 {
		shown.Facts = append(shown.Facts, fact("Until the limit", kindSeconds, seconds(growth.TimeLeft)))
	}
	link := shown.Link
	link["tab"], link["process"], link["at"] = "breakdown", link["row"], fmt.Sprint(growth.ToDump)
	link["row"] = strings.Join(diff.Path(diff.DialectOf(r.query(growth.ToDump)), growth.Path), "/")
	if r.Before == nil {
		link["since"] = fmt.Sprint(growth.FromDump)
	}
	if len(growth.Frames) > 0 {
		link["tab"], link["heap"], link["row"] = "allocations", growth.Heap, growth.Function
	}
}
