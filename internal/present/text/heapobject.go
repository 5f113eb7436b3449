package text

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/table/heaptable"
	"github.com/memcensus/memcensus/internal/units"
)

// WriteHeapObject writes the report on one object: what it holds, and what holds it.
func WriteHeapObject(w io.Writer, in *heaptable.Inspection, style Style, reopen string) error {
	section := func(title, body string) string {
		if body == "" {
			return ""
		}
		return style.Bold(title) + "\n" + body
	}
	var fields []linkLine
	for _, value := range in.Values {
		fields = append(fields, linkLine{via: value.Name, comment: value.Text})
	}
	var next string
	var contents []linkLine
	if in.Retained > in.Shallow {
		contents = contentLines("retains", in.Contents)
		next = "--object " + in.ID + " --table dominators"
	}
	paths := pathWriter{style: style, withIDs: true}
	return writeSections(w, []string{
		painted(fmt.Sprintf("%s %s retains %s", in.Name, in.ID, units.Bytes(in.Retained)), style.Bold) + objectSummary(in),
		section("Shortest path from a root", paths.draw(in.Path, contents...)),
		section("Fields", drawLinks(append(fields, linkLines(in.References, in.MoreReferences, "fields")...), style)),
		section("Referrers", drawLinks(linkLines(in.Referrers, in.MoreReferrers, "referrers"), style)),
		footer(nil, style, reopen, next),
	})
}

func objectSummary(in *heaptable.Inspection) string {
	sentences := []string{"It takes " + units.Bytes(in.Shallow) + " itself."}
	if in.RetainedNative > 0 {
		sentences = append(sentences, "It also retains "+units.Bytes(in.RetainedNative)+" of native memory.")
	}
	for _, heap := range in.Heaps {
		sentences = append(sentences, fmt.Sprintf("%s is in the %s heap.", units.Bytes(heap.Bytes), heap.Name))
	}
	switch in.Reach {
	case heapgraph.Unreachable:
		sentences = append(sentences, "No root reaches it.")
	case heapgraph.Softly, heapgraph.Weakly:
		sentences = append(sentences, "Only "+in.Reach.String()+" references keep it.")
	}
	if in.Dominator != nil {
		sentences = append(sentences, fmt.Sprintf("Its dominator is %s %s.", in.Dominator.Name, in.Dominator.ID))
	}
	summary := Wrap("  ", strings.Join(sentences, " "))
	if in.Text != nil {
		summary += "  " + Safe(strconv.Quote(*in.Text)) + "\n"
	}
	return summary
}

func linkLines(links []heaptable.Link, more int, tableName string) []linkLine {
	var lines []linkLine
	for _, link := range links {
		lines = append(lines, lineOf(link, true))
	}
	if more > 0 {
		lines = append(lines, linkLine{via: "⋮", comment: units.Count(int64(more)) + " more in --table " + tableName})
	}
	return lines
}
