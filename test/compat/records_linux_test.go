package compat

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// madeUp has the content of each recording that no recorder made.
var madeUp = map[string]func(model.Sink) error{
	"testdata/0.1/every-record.census": everyRecord01,
	"testdata/0.2/requested.census":    requested02,
	"testdata/0.2/spikes.census":       spikes02,
	"testdata/0.2/native.census":       native02,
	"testdata/0.2/types.census":        types02,
	"testdata/0.2/declarations.census": declarations02,
}

// declaring has the recordings that store their declarations. The reader infers those of the others.
var declaring = map[string]bool{
	"testdata/0.2/declarations.census": true, "testdata/0.2/native.census": true, "testdata/0.2/types.census": true,
}

func addInferredDeclarations(t *testing.T, recording *model.Recording) {
	for n := range recording.Dumps {
		dump, err := recording.Load(n)
		must(t, err)
		wellknown.Infer(dump)
	}
	for i := range recording.Events {
		wellknown.InferMeaning(&recording.Events[i])
	}
}

func TestEveryRecordReadsAsItWasWritten(t *testing.T) {
	for path, content := range madeUp {
		if isToBeWritten(path) {
			file, err := os.Create(path)
			must(t, err)
			must(t, content(census.NewWriter(file)))
			must(t, file.Close())
		}
		var memory model.Memory
		must(t, content(&memory))
		if !declaring[path] {
			addInferredDeclarations(t, &memory.Recording)
		}
		got, want := valuesOf(t, open(t, path)), valuesOf(t, &memory.Recording)
		for place, value := range want {
			if got[place] != value {
				t.Errorf("%s: %s is %q, want %q", path, place, got[place].text, value.text)
			}
		}
		if len(got) != len(want) {
			t.Errorf("%s has %d values, want %d", path, len(got), len(want))
		}
		harness.CheckSums(t, path)
	}
}

func TestTheFixturesHoldEveryKindOfRecord(t *testing.T) {
	held := map[string]bool{}
	eachFixture(t, "*.census", func(t *testing.T, path string) {
		for _, value := range valuesOf(t, open(t, path)) {
			held[value.field], held[value.field+"="+value.text] = true, true
		}
	})
	wanted := fieldsOf(reflect.TypeFor[contents](), "")
	for field, declaration := range map[string]string{
		"Event.Kind": `Event[A-Z]\w* += "(.*)"`, "Dump.Trigger": `\w+ +Trigger = "(.*)"`,
		"Event.Meaning": `\w+ +Meaning = "(.+)"`,
	} {
		for _, kind := range constantsOfModel(t, declaration) {
			wanted = append(wanted, field+"="+kind)
		}
	}
	for _, name := range wanted {
		// Warnings and the search for symbols come from reading, and are not stored.
		if !held[name] && !strings.HasPrefix(name, "Recording.Warnings") && !strings.HasPrefix(name, "SymbolSearch.") {
			t.Errorf("no recording in testdata holds %s; docs/compatibility.md says how to add one", name)
		}
	}
}

func constantsOfModel(t *testing.T, declaration string) (values []string) {
	files, _ := filepath.Glob(testenv.Repo("internal/model/*.go"))
	for _, file := range files {
		for _, match := range regexp.MustCompile(`(?m)^(?:\t|const )`+declaration).FindAllStringSubmatch(readFile(t, file), -1) {
			values = append(values, match[1])
		}
	}
	if len(values) == 0 {
		t.Fatalf("the model has no constant like %s", declaration)
	}
	return values
}

func TestNoRecordingNamesSomeonesFolders(t *testing.T) {
	personal := regexp.MustCompile(`/(home|root|tmp|work|Users)/`)
	for _, pattern := range []string{"*.census", "archive/recordings/*/*.census"} {
		eachFixture(t, pattern, func(t *testing.T, path string) {
			for place, value := range valuesOf(t, open(t, path)) {
				if personal.MatchString(value.text) {
					t.Errorf("%s is %s", place, value.text)
				}
			}
		})
	}
}

func open(t *testing.T, path string) *model.Recording {
	t.Helper()
	content := readFile(t, path)
	recording, err := census.Read(strings.NewReader(content), int64(len(content)))
	must(t, err)
	return recording
}

// contents is all that a file can hold.
type contents struct {
	*model.Recording
	Loaded []*model.Dump
}

// value is one that is not zero, with its field, such as "Mapping.PSS".
type value struct{ field, text string }

// valuesOf returns a recording's values by their place, such as ".Loaded[1].Processes[0].Maps[2].PSS".
func valuesOf(t *testing.T, recording *model.Recording) map[string]value {
	t.Helper()
	all := contents{Recording: recording}
	for n := range recording.Dumps {
		dump, err := recording.Load(n)
		must(t, err)
		all.Loaded = append(all.Loaded, dump)
	}
	values := map[string]value{}
	var visit func(v reflect.Value, place, field string)
	visit = func(v reflect.Value, place, field string) {
		switch kind := v.Kind(); {
		case v.IsZero(), kind == reflect.Func:
		case v.Type() == reflect.TypeFor[time.Time]():
			values[place] = value{field, v.Interface().(time.Time).UTC().String()}
		case isSingleValue(v.Type()):
			values[place] = value{field, fmt.Sprint(v)}
		case kind == reflect.Pointer:
			visit(v.Elem(), place, field)
		case kind == reflect.Struct:
			for member, content := range v.Fields() {
				visit(content, place+"."+member.Name, fieldName(v.Type(), member, field))
			}
		default:
			for key, element := range v.Seq2() {
				visit(element, fmt.Sprintf("%s[%v]", place, key), field)
			}
		}
	}
	visit(reflect.ValueOf(all), "", "")
	return values
}

// fieldsOf returns the fields that valuesOf can find.
func fieldsOf(of reflect.Type, field string) []string {
	switch {
	case of.Kind() == reflect.Func:
		return nil
	case isSingleValue(of):
		return []string{field}
	case of.Kind() != reflect.Struct:
		return fieldsOf(of.Elem(), field)
	}
	fields := map[string]bool{}
	for member := range of.Fields() {
		for _, name := range fieldsOf(member.Type, fieldName(of, member, field)) {
			fields[name] = true
		}
	}
	return slices.Sorted(maps.Keys(fields))
}

func fieldName(parent reflect.Type, member reflect.StructField, parentField string) string {
	if parent == reflect.TypeFor[model.FileID]() { // each of its uses has columns of its own
		return parentField + "." + member.Name
	}
	return parent.Name() + "." + member.Name
}

func isSingleValue(of reflect.Type) bool {
	return of == reflect.TypeFor[model.Amount]() || of == reflect.TypeFor[time.Time]() ||
		!slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Struct, reflect.Slice, reflect.Array, reflect.Map}, of.Kind())
}
