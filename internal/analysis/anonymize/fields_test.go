package anonymize

import (
	"reflect"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
)

// parts is everything that passes through a Filter.
type parts struct {
	Info  model.Info
	Proc  model.ProcessInfo
	Event model.Event
	Dump  *model.Dump
}

func (p parts) through(options Options) parts {
	f := New(options)
	return parts{f.Info(p.Info), f.Proc(p.Proc), f.Event(p.Event), f.Dump(p.Dump)}
}

// Every string of the model is in one of these lists.
var (
	filteredFields = setOf(
		"Info.Command", "Info.Labels", "Info.Target", "Info.Host", "Info.Kernel",
		"ProcessInfo.Name", "ProcessInfo.Args", "ProcessInfo.Type", "ProcessInfo.Labels", "Event.Kind", "Event.Name",
		"ProcessSample.Missing", "Problem.Source", "Problem.Text", "Cgroup.Path",
		"Mapping.Path", "Mapping.Category", "Object.Name", "Object.Path",
		"Node.Path", "Node.Unit", "Node.Description", "Entry.Name", "Entry.Unit", "Entry.Text", "Range.Category",
		"Owner.Module", "Owner.Function", "Owner.Category", "DeviceMemory.Device", "DeviceMemory.Region", "SizeClass.Allocator",
		"Profile.Heap", "Sample.Thread", "Sample.Class", "Sample.Loader", "Sample.Reporters", "Line.Function", "Line.File", "Module.Path",
		"Context.URL", "Context.Origin", "Context.ContainerID", "Context.ContainerSrc", "WebPageEntry.Missing",
		"Event.Reason", "Heap.Name", "Heap.Title", "Heap.Parent", "Heap.Objects", "Heap.Segments", "Heap.ProfileAdvice", "Heap.TrimAdvice",
		"Heap.LibraryFrames", "Heap.RuntimeFrames", "Heap.ClosureFrames", "Part.Path", "Part.Advice",
		"Module.Distribution", "Module.DebugPackage",
	)
	keptFields = setOf(
		"Info.Version", "Info.StandIn", "Dump.Trigger", "Totals.Trigger", "Object.Kind", "Node.Kind", // our own words
		"Context.Scope", "WebPageEntry.Type", "WebPageEntry.Method", "ProcessSample.RequestedPath", "Spike.Evidence", // likewise
		"Event.Meaning", "Report.Dialect", "Heap.Usage", "Part.Role", "Part.Usage", "UsagePart.Category", "UsagePart.Method", "UsagePart.Platform", // likewise
		"Mapping.BuildID", "Module.BuildID", // needed to find symbols
		"Recording.Warnings", // made by the reader, and not stored
	)
)

// visitStrings calls visit with each string in v and the name of its field. With
// grow, it first gives every nil pointer and empty container one element.
func visitStrings(v reflect.Value, field string, grow bool, visit func(field string, s reflect.Value)) {
	switch v.Kind() {
	case reflect.String, reflect.Interface: // which could hold a string
		visit(field, v)
	case reflect.Pointer:
		if grow {
			v.Set(reflect.New(v.Type().Elem()))
		}
		if !v.IsNil() {
			visitStrings(v.Elem(), field, grow, visit)
		}
	case reflect.Slice, reflect.Array:
		if grow && v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		for i := range v.Len() {
			visitStrings(v.Index(i), field, grow, visit)
		}
	case reflect.Map:
		if grow {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			visitStrings(key, field, grow, visit)
			visitStrings(value, field, grow, visit)
			v.Set(reflect.MakeMap(v.Type()))
			v.SetMapIndex(key, value)
			return
		}
		for key, value := range v.Seq2() {
			visitStrings(key, field, grow, visit)
			visitStrings(value, field, grow, visit)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if f := v.Type().Field(i); f.IsExported() {
				visitStrings(v.Field(i), v.Type().Name()+"."+f.Name, grow, visit)
			}
		}
	}
}

// filled returns parts in which each string is what text gives for its field.
func filled(text func(field string) string) parts {
	var p parts
	visitStrings(reflect.ValueOf(&p).Elem(), "", true, func(field string, s reflect.Value) {
		s.Set(reflect.ValueOf(text(field)).Convert(s.Type()))
	})
	return p
}

func (p parts) visit(visit func(field, text string)) {
	visitStrings(reflect.ValueOf(p), "", false, func(field string, s reflect.Value) { visit(field, s.String()) })
}

func TestEveryStringOfTheModelIsAccountedFor(t *testing.T) {
	var all struct {
		Parts     parts
		Recording model.Recording
	}
	seen := map[string]bool{}
	visitStrings(reflect.ValueOf(&all).Elem(), "", true, func(field string, _ reflect.Value) {
		if !seen[field] && filteredFields[field] == keptFields[field] {
			t.Errorf("model.%s is new: filter it and add it to filteredFields, or add it to keptFields", field)
		}
		seen[field] = true
	})
	for _, fields := range []map[string]bool{filteredFields, keptFields} {
		for field := range fields {
			if !seen[field] {
				t.Errorf("the model has no %s", field)
			}
		}
	}

	input := filled(func(string) string { return "for alice" })
	input.Info.Host = "alice"
	input.through(Options{Anonymize: true, UserNames: []string{"alice"}}).visit(func(field, text string) {
		if strings.Contains(text, "alice") == filteredFields[field] {
			t.Errorf("%s became %q", field, text)
		}
	})
}
