package aboutmemory

import (
	"bytes"
	"maps"
	"slices"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/testenv"
)

func export(t *testing.T, recording *model.Recording, dump *model.Dump) opened {
	t.Helper()
	var written bytes.Buffer
	if err := Write(&written, Convert(recording, dump)); err != nil {
		t.Fatal(err)
	}
	if slices.ContainsFunc(written.Bytes(), func(b byte) bool { return b > '~' }) {
		t.Error("the file is not ASCII")
	}
	return open(t, written.Bytes())
}

func TestAReportSurvivesExport(t *testing.T) {
	type key struct{ process, path, unit string }
	sizes := func(o opened) map[key]model.Amount {
		sizes := map[key]model.Amount{}
		for _, node := range o.graph.Nodes {
			sizes[key{o.Proc(node.Proc).Name, node.Path, node.Unit}] = node.Size
		}
		return sizes
	}
	before := open(t, content(t, testenv.Shared(t, "firefox/fixtures/after.json.gz")))
	if after := export(t, before.Recording, before.dump); !maps.Equal(sizes(before), sizes(after)) {
		t.Error("the sizes differ")
	}
}

func TestAnExportedLedgerReopensWithItsFootprintAndNoFault(t *testing.T) {
	o := open(t, report(fields("explicit/go/heap", 0, 90), fields("explicit/go/(claimed, not resident)", 0, -30), fields("resident-unique", 2, 70), fields("footprint", 2, 60)))
	if got := o.Dumps[0].Footprint; got != 60 {
		t.Errorf("the footprint is %d", got)
	}
	for _, node := range o.graph.Nodes {
		if len(node.Entries) > 0 {
			t.Errorf("%s has %v", node.Path, node.Entries)
		}
	}
}

func TestExportMovesWhatAboutMemoryWouldRefuse(t *testing.T) {
	o := open(t, report(fields("constructor/a", 2, 1), fields("explicit/a", 2, 2), fields("t/😀\n", 2, 3), `"path":"t/😁","kind":2,"units":1,"amount":4`))
	export(t, o.Recording, o.dump).check(t, map[string]string{
		"constructor (other)": "1 view", "constructor (other)/a": "1 view", "explicit (other)": "2 view", "explicit (other)/a": "2 view",
		"t": "3 view", "t/😀\n": "3 view", "t (units 1)": "4 count", "t (units 1)/😁": "4 count",
	}, "")
}

func TestExportOfAProfileHasATreeOfStacks(t *testing.T) {
	stack := func(names ...string) *model.Stack {
		s := &model.Stack{}
		for _, name := range names {
			s.Frames = append(s.Frames, &model.Frame{Lines: []model.Line{{Function: name}}})
		}
		return s
	}
	dump := &model.Dump{Processes: []model.ProcessSample{{Proc: 1, Report: model.Report{Profiles: []model.Profile{{Heap: "go", Samples: []model.Sample{
		{Stack: stack("main"), AllocatedBytes: 5}, {Stack: stack("main", "net/http.Get"), AllocatedBytes: 9, FreedBytes: 2},
	}}}}}}}
	export(t, &model.Recording{}, dump).check(t, map[string]string{
		"go-stacks": "12 view", "go-stacks/main": "12 view", "go-stacks/main/<unspecified>": "5 view", `go-stacks/main/net\http.Get`: "7 view",
	}, "")
}
