// Package leaks holds the findings to real programs, a few of those in bench/leaks.
package leaks

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/memcensus/memcensus/bench/leaks/corpus"
	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestRealPrograms(t *testing.T) {
	// A rate is in bytes a second, as the program's source gives it.
	type subject struct {
		corpus.Case
		rate float64
	}
	subjects := []subject{
		{corpus.Case{Name: "c-mappings", Program: "c", Words: "mappings batches heap", Frame: "map_attachment"}, 640 << 10},
		{corpus.Case{Name: "c-one-worker", Program: "c", Words: "workers errors", Path: "^malloc"}, 800 << 10},
		{corpus.Case{Name: "go-responses", Program: "go", Words: "responses garbage", Path: "^go/heap"}, 1000 << 10},
		{corpus.Case{Name: "c-step", Program: "c", Words: "step batches"}, 0},
		{corpus.Case{Name: "python-cycles", Program: "python", Words: "cycles"}, 0},
		{corpus.Case{Name: "redis", Program: "redis"}, 0},
	}
	recorder := &corpus.Recorder{Memcensus: harness.Binary(t), Dir: harness.Dir(t), Length: 15 * time.Second}
	for _, tool := range []string{"gcc", "/usr/bin/python3", "redis-server"} {
		testenv.Program(t, tool)
	}
	dir, errs := t.TempDir(), make([]error, len(subjects))
	var group sync.WaitGroup
	for i, s := range subjects {
		group.Go(func() { errs[i] = recorder.Record(s.Case, filepath.Join(dir, s.Name)) })
	}
	group.Wait()

	for i, s := range subjects {
		t.Run(s.Name, func(t *testing.T) {
			if errs[i] != nil {
				t.Fatal(errs[i])
			}
			file := filepath.Join(dir, s.Name)
			outcome, leaks, err := corpus.Score(recorder.Memcensus, s.Case, file)
			if err != nil || !slices.Contains([]corpus.Outcome{corpus.Placed, corpus.Cleared}, outcome) {
				t.Fatalf("%s, %v:\n%s", outcome, err, harness.Memcensus(t, "report", file).Stdout)
			}
			check := harness.Try(t, harness.Command(t, "check", file, "--no-leaks"))
			if !s.Leaks() {
				if check.Code() != 0 {
					t.Errorf("check gives %v", check)
				}
				return
			}
			harness.Near(t, "the growth in a second", int64(leaks[0].Rate), int64(s.rate), 30)
			harness.Says(t, harness.Memcensus(t, "report", file).Stdout, "leak: "+leaks[0].Text)
			if harness.Says(t, check.Stdout, leaks[0].Text); check.Code() != 3 {
				t.Errorf("check exits with %d, want 3", check.Code())
			}
		})
	}
}

func TestAShortRunSaysSoInPassing(t *testing.T) {
	file := filepath.Join(t.TempDir(), "short.census")
	harness.Says(t, harness.Memcensus(t, "run", "-o", file, "--", "sleep", "0.3").Stderr, "too short to judge leaks")
	result := harness.Memcensus(t, "report", file, "--table", "findings")
	harness.Says(t, fmt.Sprint(result.Stdout, result.Stderr), "record for longer, or with a shorter --interval")
}
