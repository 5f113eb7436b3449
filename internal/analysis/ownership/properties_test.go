package ownership

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/memcensus/memcensus/internal/model"
)

// TestMain makes the properties repeatable. -rapid.seed=0 tries fresh cases.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// honestDump draws blocks of memory and layers of claims on them, and returns
// how many bytes the blocks have.
func honestDump(t *rapid.T) (processes []model.ProcessSample, distinct int64) {
	processes = make([]model.ProcessSample, rapid.IntRange(1, 4).Draw(t, "processes"))
	var targets []model.Node
	for i := range rapid.IntRange(1, 120).Draw(t, "nodes") {
		proc := rapid.IntRange(0, len(processes)-1).Draw(t, "proc")
		p := &processes[proc]
		p.Proc = model.ProcessID(proc + 1)
		path := fmt.Sprint(rapid.SampledFrom([]string{"", "a/", "a/b/", "c/", "global/"}).Draw(t, "folder"), i)
		var node model.Node
		if len(targets) == 0 || rapid.IntRange(0, 3).Draw(t, "kind") == 0 {
			node = sized(path, rapid.Int64Range(0, 1<<40).Draw(t, "size"))
			distinct += node.Size.OrZero()
			if rapid.Bool().Draw(t, "has a part") {
				p.Nodes = append(p.Nodes, sized(path+"/part", rapid.Int64Range(0, node.Size.OrZero()).Draw(t, "part")))
			}
		} else {
			target := rapid.SampledFrom(targets).Draw(t, "target")
			node = sized(path, rapid.Int64Range(0, target.Size.OrZero()).Draw(t, "claim"))
			p.Edges = append(p.Edges, owns(path, target.Path, rapid.Int32Range(-1, 1).Draw(t, "importance")))
		}
		p.Nodes, targets = append(p.Nodes, node), append(targets, node)
	}
	return processes, distinct
}

func TestEffectiveSizesSumToTheDistinctBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		processes, distinct := honestDump(t)
		g := resolve(t, processes...)
		var total float64
		for _, node := range g.Nodes {
			if node.Parent == None {
				total += node.Effective
			}
		}
		if !near(total, float64(distinct)) {
			t.Fatalf("effective sizes add up to %f, want %d", total, distinct)
		}
		wantProblems(t, g, 0)
	})
}

// tangledDump draws any graph, cycles and over-claims included, as long as no
// two statements contradict each other. Then the first would win.
func tangledDump(t *rapid.T) []model.ProcessSample {
	element := rapid.SampledFrom([]string{"a", "a-", "b", "0", "malloc", "tracing", "a long element", "a long element too"})
	path := rapid.Map(rapid.SliceOfN(element, 1, 4), func(elements []string) string { return strings.Join(elements, "/") })
	processes := make([]model.ProcessSample, rapid.IntRange(1, 3).Draw(t, "processes"))
	var ids []uint64
	for i := range processes {
		p := &processes[i]
		p.Proc = model.ProcessID(i + 1)
		most := rapid.SampledFrom([]int{10, 30, 2 * fewItems}).Draw(t, "most")
		for _, path := range rapid.SliceOfNDistinct(path, most/2, most, rapid.ID).Draw(t, "paths") {
			if strings.HasPrefix(path, "b") {
				path = fmt.Sprint("global/", i, path)
			}
			node := sizeless(path, count("n", rapid.Int64Range(0, 9).Draw(t, "entry")))
			node.ID, node.Weak = uint64(len(ids)), rapid.IntRange(0, 30).Draw(t, "weak") == 17
			if size := rapid.Int64Range(-100, 1000).Draw(t, "size"); size >= 0 {
				node.Size = model.Known(size)
			}
			p.Nodes, ids = append(p.Nodes, node), append(ids, node.ID)
		}
	}
	for i := range processes {
		p := &processes[i]
		for _, node := range p.Nodes {
			if rapid.IntRange(0, 2).Draw(t, "owns") == 1 {
				target := rapid.SampledFrom(ids).Draw(t, "target")
				p.Edges = append(p.Edges, model.Edge{Source: node.ID, Target: target, Importance: rapid.Int32Range(0, 2).Draw(t, "importance")})
			}
		}
	}
	return processes
}

func TestInputOrderChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		processes := tangledDump(t)
		shuffled := rapid.Permutation(processes).Draw(t, "order of processes")
		for i := range shuffled {
			shuffled[i].Nodes = rapid.Permutation(shuffled[i].Nodes).Draw(t, "order of nodes")
			shuffled[i].Edges = rapid.Permutation(shuffled[i].Edges).Draw(t, "order of edges")
		}
		if got, want := resolve(t, shuffled...), resolve(t, processes...); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

// Sizes are found in one pass. This finds them the slow way, by walking down from each node.
func TestSizeCoversEachLeafOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := resolve(t, tangledDump(t)...)
		for n, node := range g.Nodes {
			inside := func(m Index) bool {
				return m != None && g.Nodes[m].Proc == node.Proc && model.Under(g.Nodes[m].Path, node.Path)
			}
			var covered int64
			for m := Index(n + 1); int(m) < len(g.Nodes) && inside(m); m++ {
				counts := g.Nodes[m].Leaf
				for above := m; above != Index(n); above = g.Nodes[above].Parent {
					counts = counts && !inside(g.Nodes[above].Owns)
				}
				if counts {
					covered += g.Nodes[m].Size.OrZero()
				}
			}
			size := node.Size.OrZero()
			tooSmall := slices.ContainsFunc(g.Owners(Index(n)), func(o Index) bool { return g.Nodes[o].Size.OrZero() > size })
			if tooSmall || !node.Leaf && size != covered {
				t.Fatalf("%+v covers %d; smaller than an owner: %v", node, covered, tooSmall)
			}
		}
	})
}
