package heapgraph

import (
	"flag"
	"maps"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// The same graphs on every run, unless the command line says otherwise.
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "1000")
	os.Exit(m.Run())
}

// distances is the plain definition of reach: it searches as if one object were gone.
func distances(g *Graph, weakest Strength, gone NodeID) map[NodeID]int {
	distance := map[NodeID]int{}
	var queue []NodeID
	arrive := func(n NodeID, steps int) {
		if _, seen := distance[n]; !seen && n != gone {
			distance[n], queue = steps, append(queue, n)
		}
	}
	for _, root := range g.Roots {
		arrive(root.Node, 0)
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for ref := range g.References(queue[0]) {
			if ref.Label.Strength() <= weakest {
				arrive(ref.Node, distance[queue[0]]+1)
			}
		}
	}
	return distance
}

// freedWith returns the live objects that become unreachable without n, and n.
func freedWith(g *Graph, n NodeID) []NodeID {
	freed := distances(g, Strong, None)
	for survivor := range distances(g, Strong, n) {
		delete(freed, survivor)
	}
	return slices.Sorted(maps.Keys(freed))
}

func sumOf(g *Graph, nodes []NodeID) (bytes int64) {
	for _, n := range nodes {
		bytes += g.Shallow(n)
	}
	return bytes
}

func TestDominatorsMatchBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := drawHeap(t)
		freed := map[NodeID][]NodeID{}
		for n := range distances(h.Graph, Strong, None) {
			freed[n] = freedWith(h.Graph, n)
		}
		for n, want := range freed {
			if got := slices.Sorted(h.Subtree(n)); !slices.Equal(got, want) {
				t.Fatalf("%d retains %v, want %v", n, got, want)
			}
			if got, want := h.Retained(n), sumOf(h.Graph, want); got != want {
				t.Fatalf("%d retains %d bytes, want %d", n, got, want)
			}
			nearest := h.Top()
			for other, held := range freed {
				if other != n && slices.Contains(held, n) && (nearest == h.Top() || len(held) < len(freed[nearest])) {
					nearest = other
				}
			}
			if got := h.Dominator(n); got != nearest {
				t.Fatalf("the dominator of %d is %d, want %d", n, got, nearest)
			}
		}
	})
}

func TestEveryByteIsInTheTreeOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := drawHeap(t)
		all := slices.Collect(h.Nodes())
		if got := slices.Sorted(h.Subtree(h.Top())); !slices.Equal(got, all) || h.Total().Bytes != sumOf(h.Graph, all) {
			t.Fatalf("the tree has %v with %d bytes", got, h.Total().Bytes)
		}
		for _, n := range all {
			bytes := h.Shallow(n)
			for part, retained := range h.Dominated(n) {
				bytes += retained
				if h.Dominator(part) != n {
					t.Fatalf("%d lists %d, whose dominator is %d", n, part, h.Dominator(part))
				}
			}
			if bytes != h.Retained(n) {
				t.Fatalf("%d retains %d bytes, and its parts %d", n, h.Retained(n), bytes)
			}
		}
	})
}

func TestAClassRetainsNoByteTwice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := drawHeap(t)
		for class, total := range h.ByClass {
			var held []NodeID
			for n := range h.Nodes() {
				if h.ClassOf[n] == ClassID(class) {
					held = slices.AppendSeq(held, h.Subtree(n))
				}
			}
			slices.Sort(held)
			if want := sumOf(h.Graph, slices.Compact(held)); total.Retained != want {
				t.Fatalf("class %d retains %d bytes, want %d", class, total.Retained, want)
			}
		}
	})
}

func TestPathsAreTheShortestOfTheStrongest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := drawHeap(t)
		strong, soft, weak := distances(h.Graph, Strong, None), distances(h.Graph, Soft, None), distances(h.Graph, Discounted, None)
		for n := range h.Nodes() {
			want, weakest := Unreachable, Strong
			if _, ok := strong[n]; ok {
				want = Strongly
			} else if _, ok := soft[n]; ok {
				want, weakest = Softly, Soft
			} else if _, ok := weak[n]; ok {
				want, weakest = Weakly, Discounted
			}
			steps := h.PathTo(n).Steps
			if h.Reach(n) != want || (len(steps) == 0) != (want == Unreachable) || (want == Strongly && len(steps) != strong[n]+1) {
				t.Fatalf("%d is %v by %d steps, want %v", n, h.Reach(n), len(steps), want)
			}
			for i := 1; i < len(steps); i++ {
				ref := steps[i].Reference
				if !slices.Contains(slices.Collect(h.References(steps[i-1].Node)), ref) || ref.Label.Strength() > weakest {
					t.Fatalf("step %d to %d is no reference, or too weak", i, n)
				}
			}
			folded := 0
			for _, step := range h.FoldedPathTo(n).Steps {
				folded += step.Skipped
				if step.Reference != steps[folded].Reference {
					t.Fatalf("the folded path to %d leaves the whole one at step %d", n, folded)
				}
				folded++
			}
			if folded != len(steps) {
				t.Fatalf("the folded path to %d accounts for %d of %d steps", n, folded, len(steps))
			}
		}
	})
}

func TestRetainersDoNotOverlap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := drawHeap(t)
		var bytes int64
		for _, retainer := range h.Retainers() {
			bytes += retainer.Bytes
			if !slices.Contains(slices.Collect(h.Subtree(retainer.Node)), retainer.Accumulation) {
				t.Fatalf("%d accumulates in %d, which it does not retain", retainer.Node, retainer.Accumulation)
			}
		}
		if live := h.TotalWithReach(Strongly).Bytes; bytes > live {
			t.Fatalf("the retainers hold %d of %d live bytes", bytes, live)
		}
	})
}

func TestAssumedRootsReachEverything(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawHeap(t).Graph
		g.AssumeRoots()
		if reached := len(distances(g, Discounted, None)); reached != g.Len() {
			t.Fatalf("%d of %d objects are reached", reached, g.Len())
		}
	})
}

func TestLargestIsTheStartOfTheFullOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, limit := drawHeap(t), rapid.IntRange(1, 10).Draw(t, "limit")
		all := h.Largest(h.Nodes(), 0)
		if got := h.Largest(h.Nodes(), limit); len(all) != h.Len() || !slices.Equal(got, all[:min(limit, len(all))]) {
			t.Fatalf("the largest %d are %v, of %v", limit, got, all)
		}
	})
}

func TestColumnKeepsValuesOfEveryWidth(t *testing.T) {
	for bits := range 65 {
		var column Column
		value := func(i int) uint64 { return 1<<63 + uint64(i)*0x9E3779B97F4A7C15>>(64-bits) }
		for i := range 3*blockLen + 7 {
			column.Append(value(i))
		}
		for i := range column.Len() {
			if got := column.At(i); got != value(i) {
				t.Fatalf("with %d bits, value %d is %#x, want %#x", bits, i, got, value(i))
			}
		}
	}
}
