package ownership

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
)

func count(name string, number int64) model.Entry {
	return model.Entry{Name: name, Unit: model.UnitObjects, Number: number}
}

func text(name, value string) model.Entry { return model.Entry{Name: name, Text: value, IsText: true} }

func paths(g *Graph) []string {
	var all []string
	for _, node := range g.Nodes {
		all = append(all, node.Path)
	}
	return all
}

func TestNodesComeInTreeOrder(t *testing.T) {
	g := resolve(t,
		process(7, sized("a-b", 1), sized("a/z", 1), sized("a/1", 1), sized("a", 5), sized("global/g", 1), sized("global", 9)),
		process(5),
		process(2, sized("z", 3), sized("z/0", 2), sized("z/0/0", 1)))
	want := []string{"global/g", "z", "z/0", "z/0/0", "z/0/<unspecified>", "z/<unspecified>", "a", "a/1", "a/<unspecified>", "a/z", "a-b"}
	if got := paths(g); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for proc, want := range map[model.ProcessID][2]Index{0: {0, 1}, 2: {1, 6}, 5: {6, 6}, 7: {6, 11}, 9: {11, 11}} {
		if first, end := g.Of(proc); [2]Index{first, end} != want {
			t.Errorf("Of(%d) = %d, %d; want %v", proc, first, end, want)
		}
	}
}

func TestSplitSaysWhoGotWhat(t *testing.T) {
	g := resolve(t, process(1,
		sized("a", 2), sized("a/leaves a remainder", 1),
		sized("frame", 8000), sized("decoder", 2000), sized("mixer", 7000), sized("preview", 5000), sized("logger", 4000),
		owns("decoder", "frame", 5), owns("mixer", "frame", 2), owns("preview", "frame", 2), owns("logger", "frame", -1)))
	node := func(path string) Index { return at(t, g, 1, path) }
	want := []Portion{{node("decoder"), 5, 2000}, {node("preview"), 2, 1500}, {node("mixer"), 2, 3500}, {node("logger"), -1, 0}}
	if got := g.Split(node("frame")); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := g.Split(node("preview")); got != nil {
		t.Errorf("a node without owners is split into %v", got)
	}
}

func TestOverridableEdgesGiveWay(t *testing.T) {
	edges := []any{overridable(owns("user", "a", 9)), owns("user", "b", 1), owns("user", "b", 3)}
	for range 2 {
		g := resolve(t, process(1, append([]any{sized("user", 1), sized("a", 1), sized("b", 1)}, edges...)...))
		if user := g.Nodes[at(t, g, 1, "user")]; user.Owns != at(t, g, 1, "b") || user.Importance != 3 {
			t.Errorf("with %v: %+v", edges, user)
		}
		wantProblems(t, g, 1)
		slices.Reverse(edges)
	}
}

func TestIDsAreLookedUpNearbyFirst(t *testing.T) {
	g := resolve(t,
		process(1, sized("heap", 100), sized("cache", 10), owns("cache", "heap", 0), sized("gpu", 50)),
		process(2, sized("heap", 100), sized("cache", 20), owns("cache", "heap", 0), sized("tile", 30), owns("tile", "gpu", 0)),
		process(3, sized("cache", 40), owns("cache", "heap", 0)))
	wantEffective(t, g, 1, charges{"heap": 90, "gpu": 20})
	wantEffective(t, g, 2, charges{"heap": 80, "tile": 30})
	wantProblems(t, g, 3, "several nodes")
}

func TestMentionsOfOnePathAreMerged(t *testing.T) {
	second := sized("heap", 10, count("b", 2), count("a", 3))
	second.ID, second.Ranges = 42, []model.Range{{Start: 4096, Size: 10}}
	g := resolve(t,
		process(1, weak(sizeless("heap", count("b", 1))), second, sized("user", 4), model.Edge{Source: model.NodeID("user"), Target: 42}),
		process(1, weak(sized("heap", 99)), weak(sized("gone", 1)), weak(sized("gone", 2))))
	if got := paths(g); !slices.Equal(got, []string{"heap", "user"}) {
		t.Fatalf("got %q", got)
	}
	wantEffective(t, g, 1, charges{"heap": 6})
	if heap := g.Nodes[0]; !slices.Equal(heap.Entries, []model.Entry{count("a", 3), count("b", 1)}) || len(heap.Reported.Ranges) != 1 {
		t.Errorf("got %+v, reported as %+v", heap, heap.Reported)
	}
}

func TestReportedUnspecifiedLeafTakesTheRemainder(t *testing.T) {
	g := resolve(t, process(1, sized("a", 10), sized("a/"+Unspecified, 3), sized("a/b", 2)))
	wantEffective(t, g, 1, charges{"a": 10, "a/" + Unspecified: 8})
}

func TestStringsAreLentButNotSummed(t *testing.T) {
	g := resolve(t, process(1,
		sizeless("global/g", text("format", "rgba"), text("name", "lent")), sized("global/g/part", 1, count("slots", 2)),
		sized("a/user", 1, text("name", "own")), sized("a/other", 1, count("slots", 3), count("size", 1)),
		owns("a/user", "global/g", 0)))
	for path, want := range map[string][]model.Entry{
		"a/user": {text("format", "rgba"), text("name", "own"), count("slots", 2)},
		"a":      {count("slots", 5)},
	} {
		if got := g.Nodes[at(t, g, 1, path)].Entries; !slices.Equal(got, want) {
			t.Errorf("%s has %v, want %v", path, got, want)
		}
	}
}

func TestTracingOverhead(t *testing.T) {
	for name, c := range map[string]struct {
		parts []any
		want  charges
		nodes int
	}{
		"prefers winheap":  {[]any{sized("malloc", 50), sized("winheap", 70)}, charges{"malloc": 50, "winheap": 60}, 6},
		"skips weak heaps": {[]any{sized("malloc", 50), weak(sized("winheap", 70))}, charges{"malloc": 40}, 5},
		"replaces a weak node": {
			[]any{sized("malloc", 50), weak(sized("malloc/allocated_objects", 30))}, charges{"malloc": 40, "malloc/allocated_objects": 0}, 5,
		},
		"needs a heap":       {nil, charges{"tracing": 10}, 1},
		"keeps its own edge": {[]any{sized("malloc", 50), sized("x", 30), owns("tracing", "x", 0)}, charges{"malloc": 50, "x": 20}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			g := resolve(t, process(1, append(c.parts, sized("tracing", 10))...))
			wantEffective(t, g, 1, c.want)
			if len(g.Nodes) != c.nodes {
				t.Errorf("got %q, want %d nodes", paths(g), c.nodes)
			}
		})
	}
}

func TestBadReportSpoilsNoOther(t *testing.T) {
	good := process(2, sized("global/g", 100), sized("view", 100), sized("mine", 60), sized("spare", 5),
		owns("view", "global/g", 0), owns("mine", "view", 0))
	var borrowers, names []any
	for i := range 4 {
		borrowers = append(borrowers, sizeless(fmt.Sprint("a/", i)), owns(fmt.Sprint("a/", i), "global/big", 0))
	}
	for i := range mostInherited + 1 {
		names = append(names, sized(fmt.Sprint("a/", i), 1, count(fmt.Sprint(i), 1)))
	}
	for name, c := range map[string]struct {
		parts    []any
		problems []string
		want     charges
	}{
		"owns itself": {[]any{sized("a", 1), owns("a", "a", 0)}, []string{"cycle"}, charges{"a": 1}},
		"cycle": {
			[]any{sized("a", 5), sized("b", 5), sized("c", 2), owns("a", "b", 0), owns("b", "a", 0), owns("c", "a", 0)},
			[]string{"cycle", "cycle"}, charges{"a": 3, "b": 5, "c": 2},
		},
		"owns its child":        {[]any{sized("a", 5), sized("a/b", 2), owns("a", "a/b", 0)}, []string{"cycle"}, charges{"a": 5}},
		"cycle through another": {[]any{owns("global/g", "mine", 0)}, []string{"cycle"}, nil},
		"second edge": {
			[]any{sized("a", 1), sized("b", 5), sized("c", 5), owns("a", "b", 0), owns("a", "c", 0)},
			[]string{"second edge"}, charges{"b": 4, "c": 5},
		},
		"second edge for another": {[]any{owns("mine", "spare", 0)}, []string{"second edge"}, nil},
		"over-claim": {
			[]any{sized("a", 100), sized("a/x", 100), sized("p", 70), sized("q", 60), owns("p", "a/x", 0), owns("q", "a", 0)},
			[]string{"counted twice"}, charges{"a": 0, "p": 70, "q": 60},
		},
		"huge sizes": {
			[]any{sized("a/x", math.MaxInt64), sized("a/y", 1<<62), sized("a/z", 7), owns("a/x", "global/g", -1)},
			[]string{"overflow", "overflow"}, charges{"a": 7},
		},
		"huge global":   {[]any{sized("global/g", math.MaxInt64)}, []string{"overflow"}, nil},
		"negative size": {[]any{sized("a/x", -1), sized("a/y", 7)}, []string{"negative"}, charges{"a": 7}},
		"huge loans":    {append(borrowers, sized("global/big", sizeBudget)), []string{"cut short"}, nil},
		"huge entries": {
			[]any{sizeless("a/x", count("n", math.MaxInt64)), sizeless("a/y", count("n", 1))}, []string{"overflows"}, nil,
		},
		"mixed units":  {[]any{sizeless("a/x", count("n", 1)), sizeless("a/y", model.Entry{Name: "n", Unit: "ms"})}, []string{"units"}, nil},
		"many entries": {names, []string{"too many entries"}, nil},
		"no paths":     {slices.Repeat([]any{sized("", 1)}, 10), []string{"no path", "no path", "no path", "not listed: 7"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			g := resolve(t, process(1, c.parts...), good)
			wantProblems(t, g, 1, c.problems...)
			wantEffective(t, g, 1, c.want)
			wantEffective(t, g, 2, charges{"view": 40, "mine": 60, "spare": 5})
			if size := g.Nodes[at(t, g, 0, "global/g")].Size; size != model.Known(100) {
				t.Errorf("the shared node has the size %v", size)
			}
		})
	}
}

func TestInputIsNotModified(t *testing.T) {
	input := func() []model.ProcessSample {
		spacious := append(make([]model.Node, 0, 8), sized("b", -1, count("z", 1), count("a", 1)), sized("global/g", 1, count("m", 1)))
		return []model.ProcessSample{
			{Proc: 2, Report: model.Report{Nodes: spacious, Edges: []model.Edge{owns("b", "global/g", 0)}}},
			process(2, sized("b", 2, count("k", 1))),
			process(1, sizeless("global/g", count("a", 1))),
		}
	}
	got, want := input(), input()
	resolve(t, got...)
	if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(got[0].Nodes[:8], want[0].Nodes[:8]) {
		t.Errorf("the input became %+v", got)
	}
}

func TestDepthIsNoLimit(t *testing.T) {
	const length = 200_000
	g := Resolve([]model.ProcessSample{process(1, sized(strings.Repeat("a/", length)+"a", 7, count("n", 1)))})
	if root := g.Nodes[0]; len(g.Nodes) != length+1 || root.Effective != 7 || len(root.Entries) != 1 {
		t.Errorf("%d nodes under %+v", len(g.Nodes), root)
	}

	chain := process(1, sized("0", 7))
	for n := 1; n < length; n++ {
		chain.Nodes = append(chain.Nodes, sizeless(fmt.Sprint(n)))
		chain.Edges = append(chain.Edges, owns(fmt.Sprint(n-1), fmt.Sprint(n), 0))
	}
	g = resolve(t, chain)
	if end := g.Nodes[at(t, g, 1, fmt.Sprint(length-1))]; end.Size != model.Known(7) || end.Effective != 0 {
		t.Errorf("the end of the chain is %+v", end)
	}

	chain.Edges = append(chain.Edges, owns(fmt.Sprint(length-1), "0", 0))
	wantProblems(t, resolve(t, chain), 1, "cycle", "cycle", "cycle", fmt.Sprint(length-3))

	chain.Nodes[length-1].Weak = true
	g = resolve(t, chain)
	if len(g.Nodes) != 0 {
		t.Errorf("%d nodes outlived the weak node that they own", len(g.Nodes))
	}
}
