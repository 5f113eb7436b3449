package anonymize

import (
	"flag"
	"fmt"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
)

// TestMain makes the properties repeatable. -rapid.seed=0 tries fresh cases.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// Ways to plant a secret. USER and HOST are names that the filter is told.
var (
	inSymbols = []string{"USER", "for_USER-2", "on HOST", "https://SECRET/SECRET?q=SECRET", "f(/home/SECRET/SECRET.js)", `g \SECRET\SECRET`}
	inText    = append([]string{
		"open /srv/SECRET SECRET/SECRET SECRET.db: denied", "SECRET@SECRET.org", "SECRET.SECRET.com:443", "~/SECRET/SECRET",
		`C:\Users\SECRET`, "dir=/SECRET, /SECRET/SECRET", "data:text/html,SECRET",
	}, inSymbols...)
	inCode     = []string{"/SECRET/SECRET SECRET/libc.so", "SECRET/USER.go", `C:\SECRET\a.dll`, "https://SECRET/SECRET.js?SECRET", "file:///SECRET/a.js"}
	inData     = append([]string{"/SECRET/SECRET (deleted)", "/dev/shm/SECRET", "/memfd:SECRET", "[anon_shmem:SECRET]", "[anon:x-/SECRET/SECRET]"}, inCode...)
	inNodePath = []string{"a/USER", "a/https://SECRET/SECRET", "a//SECRET", "a/home/SECRET/SECRET", `a/w(https:\\SECRET\SECRET)`, "a/SECRET.com/SECRET"}
	anyText    = append([]string{"SECRET", "--key=SECRET SECRET"}, inText...)

	plantings = map[string][]string{
		"Info.Host": {"HOST", "HOST.SECRET"}, "Info.Kernel": {"6.1-USER"}, "Info.Target": anyText, "Cgroup.Path": anyText,
		"Info.Command": inCode, "ProcessInfo.Args": append([]string{"db: SECRET"}, inCode...),
		"Mapping.Path": inData, "Object.Path": inData, "Object.Name": anyText,
		"Mapping.Category": {"shared/SECRET"}, "Range.Category": {"shared/SECRET"},
		"Owner.Module": inCode, "Owner.Function": inSymbols,
		"Module.Path": inCode, "Line.File": inCode, "Line.Function": inSymbols, "Sample.Class": inSymbols, "Sample.Loader": inSymbols,
		"Problem.Text": append([]string{`refused "SECRET/\"SECRET"`}, inText...),
		"Node.Path":    inNodePath, "Heap.Name": inNodePath, "Heap.Parent": inNodePath, "Heap.Objects": inNodePath, "Part.Path": inNodePath,
		"Heap.Segments": anyText, "Module.Distribution": inSymbols, "Module.DebugPackage": inSymbols,
	}
)

func TestNoPlantedSecretSurvives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// No replacement has a q or a z.
		word := func(label string) string { return "qz" + rapid.StringMatching(`[a-zA-Z0-9]{1,6}`).Draw(t, label) }
		user, host := word("user"), word("host")
		plant := func(ways []string, label string) string {
			return strings.NewReplacer("USER", user, "HOST", host, "SECRET", word("secret")).Replace(rapid.SampledFrom(ways).Draw(t, label))
		}
		input := filled(func(field string) string {
			switch {
			case keptFields[field]:
				return ""
			case plantings[field] != nil:
				return plant(plantings[field], field)
			}
			return plant(inText, field)
		})
		input.Proc.Args = append(input.Proc.Args, plant(anyText, "argument"))
		input.Info.Command = append(input.Info.Command, plant(anyText, "argument"))
		if rapid.Bool().Draw(t, "private event") {
			input.Event.Name, input.Event.Private = plant(anyText, "event"), true
		}
		process := &input.Dump.Processes[0]
		process.Nodes = append(process.Nodes, model.Node{
			Path: "a/" + word("element") + "/b", PrivateElements: 1 << 1,
			Entries: []model.Entry{{Text: plant(anyText, "entry"), IsText: true, Private: true}},
		})

		options := Options{Anonymize: true, StripPaths: rapid.Bool().Draw(t, "strip"), UserNames: []string{strings.ToUpper(user)}}
		input.through(options).visit(func(field, text string) {
			if strings.Contains(text, "qz") {
				t.Fatalf("%s became %q", field, text)
			}
		})
	})
}

// jumble draws text from the pieces that the rules react to.
var jumble = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{
	"/", "/", `\`, " ", ":", ".", ",", `"`, "(", ")", "[", "]", "@", "_", "__", "~", "a", "7f", "bob", "Bob", "é", "\xff", "home", "com",
	"http://", "file:", "1.2.3.4", " (deleted)", "/memfd:", "/dev/", "shared/", "global/", "malloc", "anon0123456789abcdef",
}), 0, 7), func(pieces []string) string { return strings.Join(pieces, "") })

func TestFilteringIsIdempotentAndLeavesItsInputAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		texts := map[string]string{}
		fill := func(field string) string {
			if _, drawn := texts[field]; !drawn {
				texts[field] = jumble.Draw(t, field)
			}
			return texts[field]
		}
		options := Options{Anonymize: rapid.Bool().Draw(t, "anonymize"), StripPaths: rapid.Bool().Draw(t, "strip"), UserNames: []string{"bob"}}
		input := filled(fill)
		once := input.through(options)
		wantSame(t, once.through(options), once)
		wantSame(t, input, filled(fill))
		wantSame(t, input.through(Options{UserNames: []string{"bob"}}), input)
	})
}

func wantSame(t *rapid.T, got, want parts) {
	t.Helper()
	var wanted []string
	want.visit(func(_, text string) { wanted = append(wanted, text) })
	got.visit(func(field, text string) {
		if text != wanted[0] {
			t.Fatalf("%s is %q, want %q", field, text, wanted[0])
		}
		wanted = wanted[1:]
	})
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got.Dump, want.Dump)
	}
}

func TestSizesAndTreesSurvive(t *testing.T) {
	element := rapid.SampledFrom([]string{"a", "bob", "Bob", "home", "", "http:", "__7f", "global", "malloc", "tracing", "shared_memory", "allocated_objects"})
	rapid.Check(t, func(t *rapid.T) {
		dump := &model.Dump{Processes: []model.ProcessSample{{Proc: 1}, {Proc: 2}}}
		for i := range dump.Processes {
			p := &dump.Processes[i]
			for _, elements := range rapid.SliceOfN(rapid.SliceOfN(element, 1, 4), 1, 25).Draw(t, "paths") {
				path := strings.Join(elements, "/")
				p.Nodes = append(p.Nodes, model.Node{
					ID: model.NodeID(path), Path: path, Size: model.Known(rapid.Int64Range(0, 1000).Draw(t, "size")),
					PrivateElements: rapid.Uint64Range(0, 15).Draw(t, "private"),
				})
			}
			for range len(p.Nodes) / 2 {
				node := rapid.SampledFrom(p.Nodes)
				p.Edges = append(p.Edges, model.Edge{Source: node.Draw(t, "source").ID, Target: node.Draw(t, "target").ID})
			}
		}
		f := New(Options{Anonymize: true, UserNames: []string{"bob", "memory"}})
		filtered := f.Dump(dump)
		if got, want := sizes(filtered), sizes(dump); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
		if again := f.Dump(filtered); !reflect.DeepEqual(again, filtered) {
			t.Fatalf("filtering again gives %+v, want %+v", again, filtered)
		}
	})
}

// sizes describes the resolved nodes without their names, and counts equal ones.
func sizes(dump *model.Dump) map[string]int {
	g := ownership.Resolve(dump.Processes)
	counts := map[string]int{fmt.Sprint(g.SharedFootprint): 1}
	lineage := make([]string, len(g.Nodes))
	for n, node := range g.Nodes {
		lineage[n] = fmt.Sprint(node.Proc, node.Size, math.Round(node.Effective*1e3+0.123), node.Owns != ownership.None)
		if node.Parent != ownership.None {
			lineage[n] += " in " + lineage[node.Parent]
		}
		counts[lineage[n]]++
	}
	return counts
}
