package anonymize

import (
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

var (
	anonymizing = Options{Anonymize: true, UserNames: []string{"alice", "mark"}}
	stripping   = Options{StripPaths: true, UserNames: []string{"alice"}}
	replacement = regexp.MustCompile(`anon[0-9a-f]{16}`)
)

func TestWhatBecomesOfEachString(t *testing.T) {
	// # stands for a replacement, and = for the input.
	for _, c := range []struct{ field, input, anonymized, stripped string }{
		{"Module.Path", "/opt/shop/lib/libshop.so", "/#/libshop.so", "libshop.so"},
		{"Module.Path", "/tmp/alice-tool (deleted)", "/#/#-tool (deleted)", "alice-tool (deleted)"},
		{"Line.File", "src/cache/lru.go", "#/lru.go", "lru.go"},
		{"Line.File", "https://shop.example/app.js", "#", "="},
		{"Line.Function", "github.com/google/pprof/profile.(*Profile).Merge", "=", "="},
		{"Line.Function", "data::Matrix::operator/=(double)", "=", "="},
		{"Sample.Class", "java.net.URL", "=", "="},
		{"Sample.Thread", "worker for malice", "=", "="},
		{"Sample.Thread", "peer 10.0.0.7:80 and [fe80::1]:80", "peer #:80 and #:80", "="},
		{"Mapping.Path", "/home/alice/taxes.db", "/#/#", "taxes.db"},
		{"Mapping.Path", "/memfd:orders (deleted)", "/memfd:# (deleted)", "="},
		{"Mapping.Path", "/dev/zero (deleted)", "=", "="},
		{"Mapping.Path", "/dev/dri/renderD128", "=", "="},
		{"Mapping.Path", "[heap]", "=", "="},
		{"Mapping.Path", "[anon: Go: heap]", "=", "="},
		{"Mapping.Category", "shared/anonymous", "=", "="},
		{"Cgroup.Path", "/user.slice/user-1000.slice", "/#", "="},
		{"Node.Path", "cache/images/Alice", "cache/images/#", "="},
		{"Node.Path", "cache/https://host/a.png", "cache/https://#/#", "="},
		{"Node.Path", `explicit/window(https:\\host\a)/dom`, "explicit/window(#)/dom", "="},
		{"Node.Path", "malloc/allocated_objects/__1f", "malloc/allocated_objects/__#", "="},
		{"Problem.Text", "open /my files/a b: denied; try again", "open #: denied; try again", "open a b: denied; try again"},
		{"Problem.Text", `provider "db" timed out`, `provider "#" timed out`, "="},
		{"Entry.Text", "from ~/notes/a.txt, ../b/c", "from #, #", "from a.txt, c"},
		{"Event.Kind", "mark", "=", "="},
		{"ProcessInfo.Args", "/usr/bin/postgres", "/#/postgres", "postgres"},
		{"Info.Target", "--name shop", "--name #", "="},
		{"Info.Target", "12 34", "=", "="},
	} {
		input := filled(func(field string) string { return map[string]string{c.field: c.input}[field] })
		for i, options := range []Options{anonymizing, stripping} {
			want := []string{c.anonymized, c.stripped}[i]
			if want == "=" {
				want = c.input
			}
			input.through(options).visit(func(field, text string) {
				if got := replacement.ReplaceAllString(text, "#"); field == c.field && got != want {
					t.Errorf("%s %q with %+v: got %q, want %q", field, c.input, options, got, want)
				}
			})
		}
	}
}

func TestReplacementsDependOnTheTextAndTheKeyAlone(t *testing.T) {
	host := func(name, key string) string {
		return New(Options{Anonymize: true, Key: key}).Info(model.Info{Host: name}).Host
	}
	// Files from different releases must stay comparable.
	if got, want := host("db1", ""), "anon261a5f429a410fa6"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if host("db1", "") == host("db2", "") || host("db1", "k") == host("db1", "") {
		t.Error("different texts or keys give the same replacement")
	}
}

func TestOnlyAnonymizingMarksTheRecording(t *testing.T) {
	if !New(anonymizing).Info(model.Info{}).Anonymized || New(stripping).Info(model.Info{}).Anonymized {
		t.Error("Anonymized does not follow the option")
	}
}

func TestCategoriesStillMatchTheirObjects(t *testing.T) {
	dump := &model.Dump{Objects: []model.Object{{Name: "orders"}, {Name: "alice"}, {Name: "anonymous"}}, Processes: make([]model.ProcessSample, 1)}
	p := &dump.Processes[0]
	for _, object := range dump.Objects {
		p.Maps = append(p.Maps, model.Mapping{Category: object.Category()})
		p.Nodes = append(p.Nodes, model.Node{Ranges: []model.Range{{Category: object.Category()}}})
	}
	out := New(anonymizing).Dump(dump)
	for i, object := range out.Objects {
		for j, mapping := range out.Processes[0].Maps {
			inRange := out.Processes[0].Nodes[j].Ranges[0].Category
			if (mapping.Category == object.Category()) != (i == j) || inRange != mapping.Category {
				t.Errorf("object %d is in %s, mapping %d in %s, its range in %s", i, object.Category(), j, mapping.Category, inRange)
			}
		}
	}
}

func TestAllMappingsOfAProgramKeepItsName(t *testing.T) {
	maps := []model.Mapping{{Path: "/opt/shop", Perms: model.PermRead}, {Path: "/opt/shop", Perms: model.PermExec}}
	out := New(anonymizing).Dump(&model.Dump{Processes: []model.ProcessSample{{Maps: maps}}}).Processes[0].Maps
	if out[0].Path != out[1].Path || !strings.HasSuffix(out[0].Path, "/shop") {
		t.Errorf("got %q and %q", out[0].Path, out[1].Path)
	}
}

func TestHashesOfPrivatePathsAreReplaced(t *testing.T) {
	user, heap := model.NodeID("users/carol"), model.NodeID("heap")
	out := New(anonymizing).Dump(&model.Dump{Processes: []model.ProcessSample{{Report: model.Report{
		Nodes: []model.Node{{ID: user, Path: "users/carol", PrivateElements: 1 << 1}, {ID: heap, Path: "heap"}, {ID: 7, Path: "users/carol/x"}},
		Edges: []model.Edge{{Source: user, Target: heap}, {Source: model.NodeID("users/dave"), Target: heap}},
	}}}}).Processes[0]
	renamed := out.Nodes[0]
	if renamed.ID == user || renamed.ID != model.NodeID(renamed.Path) || out.Nodes[2].Path != renamed.Path+"/x" || out.Nodes[2].ID != 7 {
		t.Errorf("got %+v", out.Nodes)
	}
	if want := []model.Edge{{Source: renamed.ID, Target: heap}}; !slices.Equal(out.Edges, want) {
		t.Errorf("got %v, want %v", out.Edges, want)
	}
}

func stackThrough(f *Filter, stack *model.Stack) *model.Stack {
	profiles := []model.Profile{{Samples: []model.Sample{{Stack: stack}}}}
	return f.Dump(&model.Dump{Departed: []model.Departure{{Profiles: profiles}}}).Departed[0].Profiles[0].Samples[0].Stack
}

func TestPointersAreStableAcrossDumps(t *testing.T) {
	f, module := New(anonymizing), &model.Module{Path: "/lib/a.so"}
	frame := &model.Frame{Module: module}
	stack := &model.Stack{Frames: []*model.Frame{frame}}
	first := stackThrough(f, stack)
	runtime.GC()
	other := stackThrough(f, &model.Stack{Frames: []*model.Frame{frame, {Module: module}}})
	if stackThrough(f, stack) != first || other.Frames[0] != first.Frames[0] || other.Frames[1].Module != first.Frames[0].Module {
		t.Error("one stack, frame or module has two copies")
	}
}

func TestCopiesOfDeadStacksAreForgotten(t *testing.T) {
	f := New(anonymizing)
	for range 20 {
		for range 100 {
			stackThrough(f, &model.Stack{})
		}
		runtime.GC()
	}
	if kept := len(f.stacks.known); kept > 500 {
		t.Errorf("%d of 2000 copies are kept", kept)
	}
}

func TestAFunctionWithoutANameKeepsNoPartOfItsURL(t *testing.T) {
	for file, want := range map[string]string{
		"https://shop.example/app.js?user=bob": "(anonymous at #:7)",
		"https://shop.example":                 "(anonymous at #:7)",
		"/srv/shop/app.js":                     "(anonymous at app.js:7)",
	} {
		filter := New(anonymizing)
		once := filter.frame(wellknown.ManagedFrame(model.Line{File: file, Number: 7}))
		got := once.Lines[0]
		if replacement.ReplaceAllString(got.Function, "#") != want || filter.frame(once).Lines[0] != got {
			t.Errorf("%s: got %+v, want %s", file, got, want)
		}
	}
}
