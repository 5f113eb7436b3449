// Package leaks holds the verdicts on leaks to real programs, a few of those in bench/leaks.
package leaks

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/memcensus/memcensus/bench/leaks/corpus"
	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// subject is a program whose truth is known from its source.
type subject struct {
	corpus.Case
	// rate is in bytes a second, or 0 if the source does not tell.
	rate float64
	// isPlain records without --no-leaks. mayBeOpen accepts "cannot tell".
	isPlain, mayBeOpen bool
	// says and neverSays are parts of the verdict.
	says, neverSays string
}

func reported(program, mode, path string) corpus.Case {
	return corpus.Case{Name: strings.TrimPrefix(filepath.Ext(program), ".") + "-" + mode, Program: "reported/" + program, Words: mode, Path: path}
}

func TestRealPrograms(t *testing.T) {
	for _, tool := range []string{"gcc", "/usr/bin/python3", "node", "javac", "redis-server"} {
		testenv.Program(t, tool)
	}
	subjects := []subject{
		{Case: reported("J.java", "leak-direct", "^malloc/live/nio/direct-buffers$"), rate: 1e6},
		{Case: corpus.Case{
			Name: "java-leak-direct-stack", Program: "reported/J.java", Words: "leak-direct heap", Path: "^malloc/live/nio", Frame: "J.main",
		}, rate: 1e6, neverSays: "::commit"},
		{Case: reported("service.go", "leak-bigheap", "^go/heap"), rate: 5376 * 100, neverSays: "--heap"},
		{Case: reported("service.go", "leak-bigheap", "^go/heap"), isPlain: true, mayBeOpen: true},
		{Case: reported("service.js", "leak-array", "^v8/heap")},
		{Case: reported("service.js", "leak-array", "^v8/heap"), isPlain: true, mayBeOpen: true},
		{Case: reported("service.js", "ok-buffer", "")},
		{Case: reported("service.py", "ok-deque", ""), says: "No leaks of"},
		{Case: reported("service.py", "ok-deque", ""), isPlain: true, mayBeOpen: true, says: "garbage"},
		{Case: reported("service.py", "leak-list", "^python/heap/")},
		{Case: reported("service.c", "ok-flat", ""), isPlain: true, says: "No leaks of"},
		{Case: corpus.Case{Name: "c-mappings", Program: "service.c", Words: "mappings batches heap", Frame: "map_attachment"}, rate: 640 << 10},
		{Case: corpus.Case{Name: "c-one-worker", Program: "service.c", Words: "workers errors", Path: "^malloc"}, rate: 800 << 10, isPlain: true},
		{Case: corpus.Case{Name: "c-step", Program: "service.c", Words: "step batches"}, mayBeOpen: true},
		{Case: corpus.Case{Name: "go-responses", Program: "service/main.go", Words: "responses garbage", Path: "^go/heap"}, rate: 1000 << 10},
		// A full Redis creeps as it fragments. After 25 s that is often too much to be cleared.
		{Case: corpus.Case{Name: "redis", Program: "redis", Seconds: 50}},
	}
	recorders := map[bool]*corpus.Recorder{}
	for _, isPlain := range []bool{false, true} {
		recorders[isPlain] = &corpus.Recorder{Memcensus: harness.Binary(t), Dir: harness.Dir(t), Length: 25 * time.Second, Plain: isPlain}
	}
	dir, errs := t.TempDir(), make([]error, len(subjects))
	for _, s := range subjects {
		if err := recorders[s.isPlain].Build(s.Case); err != nil {
			t.Fatal(err)
		}
	}
	var group sync.WaitGroup
	for i, s := range subjects {
		group.Go(func() { errs[i] = recorders[s.isPlain].Record(s.Case, filepath.Join(dir, fmt.Sprint(i))) })
	}
	group.Wait()
	for i, s := range subjects {
		t.Run(s.Name+map[bool]string{true: "-plain"}[s.isPlain], func(t *testing.T) {
			if errs[i] != nil {
				t.Fatal(errs[i])
			}
			// A program that the others have starved may rightly get no verdict. It is then recorded alone.
			file := filepath.Join(dir, fmt.Sprint(i))
			if score, _ := corpus.Judge(harness.Binary(t), s.Case, file); score.Outcome == corpus.Undecided && !s.mayBeOpen {
				t.Log("recording it again, alone:", score.Reason)
				if err := recorders[s.isPlain].Record(s.Case, file); err != nil {
					t.Fatal(err)
				}
			}
			s.check(t, file)
		})
	}
}

func (s *subject) check(t *testing.T, file string) {
	t.Helper()
	score, err := corpus.Judge(harness.Binary(t), s.Case, file)
	answer := harness.Memcensus(t, "report", file).Stdout
	if isRight := slices.Contains([]corpus.Outcome{corpus.Placed, corpus.Cleared}, score.Outcome); err != nil || !isRight && (!s.mayBeOpen || score.Outcome != corpus.Undecided) {
		t.Fatalf("%s, %v: %s\n%s", score.Outcome, err, score.Reason, answer)
	}
	for sentence := range strings.Lines(score.Reason) {
		harness.Says(t, answer, strings.TrimSpace(sentence))
	}
	harness.Says(t, score.Reason, s.says)
	if s.neverSays != "" && strings.Contains(score.Reason, s.neverSays) {
		t.Errorf("%q does not help in: %s", s.neverSays, score.Reason)
	}
	if s.rate > 0 {
		harness.Near(t, "the growth in a second", int64(score.Leaks[0].Rate), int64(s.rate), 30)
	}
	want := map[corpus.Outcome]int{corpus.Placed: 3, corpus.Undecided: 1}[score.Outcome]
	if code := harness.Try(t, harness.Command(t, "check", file, "--no-leaks")).Code(); code != want {
		t.Errorf("check exits with %d, want %d", code, want)
	}
	isRequest := func(r harness.Row) bool { return strings.HasPrefix(r.Text("name"), "requested") }
	hasCollector := !strings.HasSuffix(s.Program, ".c") && s.Program != "redis"
	if marked := slices.ContainsFunc(harness.Table(t, file, "events"), isRequest); marked != (hasCollector && !s.isPlain) {
		t.Errorf("the timeline has forced collections: %t", marked)
	}
}

func TestAShortRunSaysSoInPassing(t *testing.T) {
	file := filepath.Join(t.TempDir(), "short.census")
	harness.Says(t, harness.Memcensus(t, "run", "-o", file, "--", "sleep", "0.3").Stderr, "too short to judge leaks")
	result := harness.Memcensus(t, "report", file, "--table", "findings")
	harness.Says(t, fmt.Sprint(result.Stdout, result.Stderr), "record for 20 s or more")
}
