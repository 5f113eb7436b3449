package viewmodel

import (
	"slices"
	"strconv"

	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/table/heaptable"
)

// Inspection says what one object is, and why it is alive.
type Inspection struct {
	Name     string    `json:"name"`
	ID       string    `json:"id"`
	Root     string    `json:"root"`
	Path     []Step    `json:"path"`
	Sections []Section `json:"sections"`
}

// Step is an object on the path from a root.
type Step struct {
	Via      string `json:"via"`
	Name     string `json:"name"`
	ID       string `json:"id"`
	Retained int64  `json:"retained"`
	Skipped  int    `json:"skipped,omitzero"`
	// Suspect marks the first reference on the path that retains little more than the object itself.
	Suspect bool `json:"suspect,omitzero"`
}

func (r request) object() (shown *Inspection, err error) {
	err = r.withHeap(&Panel{}, func(h heaptable.Query) (err error) {
		h.Focus, err = h.FindObject(r.params["object"])
		if err == nil {
			shown = inspect(h)
		}
		return err
	})
	return shown, err
}

func inspect(h heaptable.Query) *Inspection {
	in := h.Inspect()
	shown := &Inspection{Name: in.Name, ID: in.ID, Root: in.Path.RootKind}
	const slackDivisor = 4 // the object's own holders retain at most 1/4 more than it does
	holders, limit := map[heapgraph.NodeID]bool{}, in.Retained+in.Retained/slackDivisor
	for n := in.Node; n != heapgraph.None && n != h.Top() && h.Retained(n) <= limit; n = h.Dominator(n) {
		holders[n] = true
	}
	suspect := slices.IndexFunc(in.Path.Steps, func(step heaptable.Step) bool { return holders[step.Node] })
	for i, step := range in.Path.Steps {
		shown.Path = append(shown.Path, Step{step.Via, step.Name, step.ID, step.Retained, step.Skipped, i == suspect})
	}

	sizes := []Fact{fact("Retained", kindBytes, in.Retained), fact("Shallow", kindBytes, in.Shallow),
		fact("Reach", kindText, in.Reach.String())}
	if in.Retained > in.Shallow {
		sizes[0].Link = newLink("list", "dominators", "root", in.ID, "class", "")
	}
	if in.RetainedNative > 0 {
		sizes = append(sizes, fact("Native memory", kindBytes, in.RetainedNative))
	}
	if in.Text != nil {
		sizes = append(sizes, fact("Text", kindText, strconv.Quote(*in.Text)))
	}
	var contents, values []Fact
	for _, part := range in.Contents {
		contents = append(contents, fact(heaptable.Several(part.Count, part.Class), kindBytes, part.Shallow))
	}
	for _, value := range in.Values {
		values = append(values, fact(value.Name, kindText, value.Text))
	}
	var row Row
	row.addSection("Size", sizes)
	row.addSection("Retains mostly", contents)

	row.addSection("Points to", links(in.References, in.MoreReferences))
	row.addSection("Pointed to by", links(in.Referrers, in.MoreReferrers))
	row.addSection("Values", values)
	shown.Sections = row.Details
	return shown
}

func links(list []heaptable.Link, more int) (facts []Fact) {
	for _, link := range list {
		facts = append(facts, Fact{Label: link.Name, Kind: kindBytes, Value: link.Retained, Note: link.Via,
			Link: Params{"object": link.ID}})
	}
	if more > 0 {
		facts = append(facts, fact("More", kindCount, more))
	}
	return facts
}

func (r request) heapFacts() []Fact {
	total := r.Heap.Total()
	if r.Baseline != nil {
		before := r.Baseline.Total.Bytes
		return []Fact{fact("Heap before", kindBytes, before), fact("Heap after", kindBytes, total.Bytes),
			fact("Change", kindChange, total.Bytes-before)}
	}
	return []Fact{
		fact("Heap", kindBytes, total.Bytes),
		fact("Strongly reachable", kindBytes, r.Heap.TotalWithReach(heapgraph.Strongly).Bytes),
		fact("Objects", kindCount, total.Count),
	}
}

func (r request) heapFindings() *Findings {
	r.heaps.mutex.Lock()
	defer r.heaps.mutex.Unlock()
	answer := r.heapQuery(r.Heap).RetainerReport()
	found := &Findings{Warnings: sentences(answer.Warnings)}
	for _, f := range answer.Findings {
		found.Findings = append(found.Findings, Finding{
			Kind: "leak", Text: f.Text + ".",
			Facts: []Fact{fact("Retained", kindBytes, f.Retained), fact("Objects", kindCount, f.Count)},
			Link:  Params{"tab": "heap", "object": f.Largest.ID},
		})
	}
	return found
}
