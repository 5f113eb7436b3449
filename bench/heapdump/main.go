// Command heapdump measures `memcensus heap` beside VisualVM's heap library and
// DevTools' engine, and on graphs of growing size, and prints each figure with its target.
//
//	go run ./bench/heapdump [-rounds N] [-only java,v8,shapes]
//
// docs/heap-dumps.md explains the method.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/heapdump/peers"
)

const growthTarget = 12

// bench holds what all measurements share.
type bench struct {
	dir    string
	rounds int
}

func main() {
	rounds := flag.Int("rounds", 5, "runs of memcensus for each figure; the median is shown")
	only := flag.String("only", "java,v8,shapes", "the parts to run, separated by commas")
	flag.Parse()
	b := &bench{rounds: max(*rounds, 1)}
	if err := b.run(strings.Split(*only, ",")); err != nil {
		fmt.Fprintln(os.Stderr, "bench/heapdump:", err)
		os.Exit(1)
	}
}

func (b *bench) run(names []string) (err error) {
	b.dir, err = os.MkdirTemp("", "heapdump-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if err := peers.Run(exec.Command("go", "build", "-o", b.path("memcensus"), testenv.Repo("cmd", "memcensus"))); err != nil {
		return err
	}
	parts := map[string]func() error{"java": b.java, "v8": b.v8, "shapes": b.shapes}
	for _, name := range names {
		if parts[name] == nil {
			return fmt.Errorf("there is no part %q; use java, v8 or shapes", name)
		}
		if err := parts[name](); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) java() error {
	oracle, err := peers.VisualVM(b.dir)
	if err == nil {
		err = peers.CompileKnownHeap(b.dir)
	}
	if err != nil {
		return err
	}
	ours, theirs, growth, err := b.beside(oracle, ".hprof", 1_000_000, func(n int, file string) *exec.Cmd {
		return peers.KnownHeap(b.dir, n, file)
	})
	if err != nil {
		return err
	}
	fmt.Printf("KnownHeap 1000000\n  memcensus  %v\n  VisualVM   %v\n", ours, theirs)
	judge("CPU, as a part of VisualVM's", ours.cpu/theirs.cpu, 0.1)
	judge("peak RSS, MiB", ours.rssMiB, 500)
	judge("CPU for ten times the objects", growth, growthTarget)
	return nil
}

func (b *bench) v8() error {
	oracle, err := peers.DevTools()
	if err != nil {
		return err
	}
	ours, theirs, growth, err := b.beside(oracle, ".heapsnapshot", 400_000, peers.KnownSnapshot)
	if err != nil {
		return err
	}
	fmt.Printf("known-heap.js 400000\n  memcensus  %v\n  DevTools   %v\n", ours, theirs)
	judge("CPU, as a part of DevTools'", ours.cpu/theirs.cpu, 0.2)
	judge("peak RSS, as a part of DevTools'", ours.rssMiB/theirs.rssMiB, 0.4)
	judge("CPU for ten times the objects", growth, growthTarget)
	return nil
}

// beside measures memcensus and a peer on a workload of size n, and memcensus on a tenth of it.
func (b *bench) beside(peer []string, suffix string, n int, workload func(int, string) *exec.Cmd) (ours, theirs cost, growth float64, err error) {
	small, large := b.path("small"+suffix), b.path("large"+suffix)
	for file, n := range map[string]int{small: n / 10, large: n} {
		if err := peers.Run(workload(n, file)); err != nil {
			return cost{}, cost{}, 0, err
		}
	}
	tenth, ours, err := b.measureBoth(small, large)
	if err == nil {
		theirs, err = b.measure(append(slices.Clone(peer), large)...)
	}
	return ours, theirs, ours.cpu / tenth.cpu, err
}

func (b *bench) shapes() error {
	const objects = 10_000_000
	fmt.Println("CPU for 10 million objects, as a multiple of that for 1 million")
	small, large := b.path("shape-small.hprof"), b.path("shape-large.hprof")
	for _, shape := range shapes {
		for file, n := range map[string]int{small: objects / 10, large: objects} {
			if err := shape.write(file, n); err != nil {
				return err
			}
		}
		tenth, whole, err := b.measureBoth(small, large)
		if err != nil {
			return err
		}
		judge(fmt.Sprintf("%s (%.2f s, %.2f s)", shape.name, tenth.cpu, whole.cpu), whole.cpu/tenth.cpu, growthTarget)
	}
	return nil
}

func judge(what string, figure, target float64) {
	verdict := "holds"
	if figure > target {
		verdict = "MISSED"
	}
	fmt.Printf("  %-48s %7.3g  at most %-4g %s\n", what, figure, target, verdict)
}
