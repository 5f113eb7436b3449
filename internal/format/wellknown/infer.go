package wellknown

import (
	"regexp"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// Infer gives a dump the declarations that its file lacks. It changes the dump and its frames in place.
func Infer(dump *model.Dump) {
	for i := range dump.Processes {
		InferDialect(&dump.Processes[i].Report)
	}
	InferRuntimes(dump)
}

// InferRuntimes is Infer for a dump whose processes have their dialects.
func InferRuntimes(dump *model.Dump) {
	dump.Heaps = Heaps
	for i := range dump.Processes {
		process := &dump.Processes[i]
		process.Usage = AndroidUsage(process)
		inferFrameKinds(process.Profiles)
		inferPause(process.Problems)
	}
	for i := range dump.Departed {
		inferFrameKinds(dump.Departed[i].Profiles)
		inferPause(dump.Departed[i].Problems)
	}
}

// inferPause marks the problem with which the profilers said that tracking was off.
func inferPause(problems []model.Problem) {
	for i := range problems {
		if !problems[i].Paused && strings.HasPrefix(problems[i].Text, "allocation tracking is off") {
			problems[i].Paused = true
		}
	}
}

// InferDialect recognises a browser's report by its nodes, and declares its dialect and heaps.
func InferDialect(report *model.Report) {
	var hasClaims, hasViews, isMeminfo bool
	for i := range report.Nodes {
		switch node := &report.Nodes[i]; {
		case model.Under(node.Path, "partition_alloc") || model.Under(node.Path, "malloc/partitions"):
			report.Dialect, report.Heaps = model.DialectTotals, ChromiumHeaps
			return
		case node.Kind == "":
		case node.View:
			hasViews, isMeminfo = true, isMeminfo || model.Under(node.Path, MeminfoRoot)
		default:
			hasClaims = true
		}
	}
	if hasClaims || hasViews && !isMeminfo {
		report.Dialect, report.Heaps = model.DialectKinds, FirefoxHeaps
	}
}

// GeneratedCode is the function name of a frame of the kind model.FrameGenerated.
const GeneratedCode = "[generated code]"

func inferFrameKinds(profiles []model.Profile) {
	for _, profile := range profiles {
		isManaged := profile.Heap == Java || profile.Heap == V8
		for i := range profile.Samples {
			if stack := profile.Samples[i].Stack; stack != nil {
				inferKindsIn(stack, isManaged)
			}
		}
	}
}

// inferKindsIn writes a frame at most once, since earlier dumps share it and may be in use.
func inferKindsIn(stack *model.Stack, isManaged bool) {
	for _, frame := range stack.Frames {
		switch {
		case frame.Module != nil || frame.Kind != model.FrameNative || len(frame.Lines) == 0:
		case frame.Lines[0].Function == GeneratedCode:
			frame.Kind = model.FrameGenerated
		case isManaged:
			frame.Kind = model.FrameManaged
		}
	}
}

// minorCollection matches the names of the collections that leave old objects alone, or may do:
// the Java agent calls every one a "collection pause".
var minorCollection = regexp.MustCompile(
	`(?i)young|minor|scavenge|incremental|^copy|^parnew|^collection pause|^G1 concurrent`)

// CollectionMeaning returns the meaning of a garbage collection of which only the name is known.
func CollectionMeaning(name string) model.Meaning {
	if minorCollection.MatchString(name) {
		return ""
	}
	return model.FullCollection
}

// refusals holds the words that the marks of each meaning started with, before the reason.
var refusals = map[model.Meaning]string{
	model.CollectionRefused: "no forced collection: ",
	model.HeapDumpRefused:   "no heap dump: ",
}

// InferMeaning gives an event the meaning that its name implies.
func InferMeaning(event *model.Event) {
	switch event.Kind {
	case model.EventGC:
		event.Meaning = CollectionMeaning(event.Name)
	case model.EventSpan:
		if event.Name == "requested garbage collection" {
			event.Meaning = model.RequestedCollection
		}
	case model.EventMark:
		for meaning, prefix := range refusals {
			if reason, found := strings.CutPrefix(event.Name, prefix); found {
				event.Meaning, event.Reason = meaning, reason
			}
		}
	}
}
