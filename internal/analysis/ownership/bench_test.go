//go:build unix

package ownership

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// shapes make dumps of about count nodes.
var shapes = []struct {
	name string
	make func(count int, random *rand.Rand) []model.ProcessSample
}{
	{"wide", func(count int, random *rand.Rand) []model.ProcessSample {
		p := process(1, sized("malloc", 1<<50))
		for range count / 2 {
			path := fmt.Sprintf("cache/images/image_0x%x", random.Uint64())
			block := fmt.Sprintf("malloc/allocated_objects/__%x", model.NodeID(path))
			objects := model.Entry{Name: "object_count", Unit: model.UnitObjects, Number: 1}
			p.Nodes = append(p.Nodes, sized(path, random.Int64N(1<<20), objects), sizeless(block))
			p.Edges = append(p.Edges, owns(path, block, 0))
		}
		return []model.ProcessSample{p}
	}},
	{"deep", func(count int, random *rand.Rand) []model.ProcessSample {
		// A binary tree, in which each left leaf owns its sibling.
		p := process(1, sizeless("tree"))
		for n := 1; n < count; n++ {
			p.Nodes = append(p.Nodes, sized(p.Nodes[(n-1)/2].Path+[]string{"/r", "/l"}[n%2], random.Int64N(1<<20)))
			if n%2 == 0 && n > count/3 {
				p.Edges = append(p.Edges, model.Edge{Source: p.Nodes[n-1].ID, Target: p.Nodes[n].ID})
			}
		}
		return []model.ProcessSample{p}
	}},
	{"chain", func(count int, random *rand.Rand) []model.ProcessSample {
		p := process(1, sized("links/first", 1<<20))
		for n := 1; n < count; n++ {
			p.Nodes = append(p.Nodes, sized(fmt.Sprintf("links/%x", random.Uint64()), 1<<20))
			p.Edges = append(p.Edges, model.Edge{Source: p.Nodes[n].ID, Target: p.Nodes[n-1].ID})
		}
		return []model.ProcessSample{p}
	}},
	{"owners", func(count int, random *rand.Rand) []model.ProcessSample {
		p := process(1, sized("pool", 1<<30))
		for n := 1; n < count; n++ {
			path := fmt.Sprintf("users/%d", n)
			p.Nodes = append(p.Nodes, sized(path, random.Int64N(1<<30)))
			p.Edges = append(p.Edges, owns(path, "pool", random.Int32N(4)))
		}
		return []model.ProcessSample{p}
	}},
	{"processes", func(count int, random *rand.Rand) []model.ProcessSample {
		processes := make([]model.ProcessSample, count/1000)
		for i := range processes {
			p := process(model.ProcessID(i+1), sized("malloc", 1<<30), sized("tracing", 1<<20))
			for n := range 400 {
				// Two processes share each segment.
				token := fmt.Sprintf("%x", model.NodeID(fmt.Sprint(i/2, n)))
				user, view, segment := fmt.Sprint("tiles/", n), "shared_memory/"+token, "global/"+token
				p.Nodes = append(p.Nodes, sized(user, random.Int64N(1<<20)), sized(view, 1<<20), sized(segment, 1<<20))
				p.Edges = append(p.Edges, owns(user, view, 1), overridable(owns(view, segment, 0)), owns(view, segment, 1))
			}
			processes[i] = p
		}
		return processes
	}},
	{"path", func(count int, _ *rand.Rand) []model.ProcessSample {
		stem := strings.Repeat("a/", count)
		return []model.ProcessSample{process(1, sized(stem+"x", 1), sized(stem+"y", 2), owns(stem+"x", stem+"y", 0))}
	}},
}

// BenchmarkResolve reports CPU time, which includes the garbage collector's.
// Nodes and edges come in random order, which is the slowest.
func BenchmarkResolve(b *testing.B) {
	for _, shape := range shapes {
		for _, count := range []int{250_000, 500_000, 1_000_000, 2_000_000} {
			b.Run(fmt.Sprintf("%s/%d", shape.name, count), func(b *testing.B) {
				random := rand.New(rand.NewPCG(1, 2))
				processes := shape.make(count, random)
				for _, p := range processes {
					shuffle(p.Report, random)
				}
				runtime.GC()
				start := cpuTime(b)
				for b.Loop() {
					if g := Resolve(processes); len(g.Nodes) < count {
						b.Fatalf("%d nodes, want at least %d", len(g.Nodes), count)
					}
				}
				each := (cpuTime(b) - start).Seconds() / float64(b.N)
				b.ReportMetric(each, "cpu-s/op")
				b.ReportMetric(each*1e9/float64(count), "cpu-ns/node")
			})
		}
	}
}

// shuffle reorders a report, and then allocates its parts anew as a decoder would.
func shuffle(r model.Report, random *rand.Rand) {
	random.Shuffle(len(r.Nodes), func(i, j int) { r.Nodes[i], r.Nodes[j] = r.Nodes[j], r.Nodes[i] })
	random.Shuffle(len(r.Edges), func(i, j int) { r.Edges[i], r.Edges[j] = r.Edges[j], r.Edges[i] })
	for i, node := range r.Nodes {
		r.Nodes[i].Path, r.Nodes[i].Entries = strings.Clone(node.Path), slices.Clone(node.Entries)
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
