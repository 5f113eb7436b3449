package python

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/internal/units"
	"github.com/memcensus/memcensus/test/harness"
)

// Each planted line holds so much that five standard errors of the default sampling are within the tolerance.
const scenarios, tolerance = "testdata/scenarios/", 10

// scenario runs commands with an interpreter that has pandas, Flask, gunicorn, pytest and memray.
type scenario struct {
	*testing.T
	python, file string
}

func eachScenario(t *testing.T, test func(scenario)) {
	testenv.EachVersion(t, "pydata", func(t *testing.T, v testenv.Version) {
		test(scenario{t, v.Program(t, "python3"), filepath.Join(harness.Dir(t), "app.census")})
	})
}

func (s scenario) command(words ...string) *exec.Cmd {
	command := exec.Command(words[0], words[1:]...)
	command.Env = append(os.Environ(), "PYTHONDONTWRITEBYTECODE=1", "OPENBLAS_NUM_THREADS=1")
	return command
}

func (s scenario) profiled(words ...string) *exec.Cmd {
	return s.command(append([]string{harness.Binary(s), "run", "--heap", "-o", s.file, "--", s.python}, words...)...)
}

// truth returns the bytes of each line of a scenario, by memray or tracemalloc.
func (s scenario) truth(args ...string) (bytesOfLine map[string]int64) {
	command := s.command(append([]string{s.python, scenarios + "truth.py"}, args...)...)
	harness.Decode(s, harness.Run(s, command).Stdout, &bytesOfLine)
	return bytesOfLine
}

// blames wants an answer to lead one branch, and only one, with the planted line of a function and its true size.
func (s scenario) blames(answer, script, function string, truth map[string]int64, processes int64) {
	s.Helper()
	source, err := os.ReadFile(scenarios + script)
	before, _, found := strings.Cut(string(source), "# planted: "+function+"\n")
	if !found {
		s.Fatalf("%s has no planted line in %s: %v", script, function, err)
	}
	line := strconv.Itoa(strings.Count(before, "\n") + 1)
	call := fmt.Sprintf("%s (%s:%s)", function, script, line)
	branches := regexp.MustCompile(`(?m)^ *~(\S+ \S+) +\d+%  [├└]─ `+regexp.QuoteMeta(call)).FindAllStringSubmatch(answer, -1)
	if len(branches) != 1 {
		s.Fatalf("%d branches start with %s:\n%s", len(branches), call, answer)
	}
	size, err := units.ParseBytes(branches[0][1])
	if err != nil {
		s.Fatal(err)
	}
	s.Logf("%s has %d bytes, and by the other tool %d", call, size, processes*truth[line])
	harness.Near(s, call, size, processes*truth[line], tolerance)
	if strings.Count(answer, "warning:") > strings.Count(answer, "after the attach") {
		s.Errorf("the answer warns:\n%s", answer)
	}
}

func TestAPandasJobIsBlamedOnItsTemporaryAndItsLeak(t *testing.T) {
	eachScenario(t, func(s scenario) {
		answer, truth := harness.Run(s, s.profiled(scenarios+"job.py")).Stderr, s.truth("job")
		s.blames(answer, "job.py", "gaps", truth, 1)
		s.blames(answer, "job.py", "audit", truth, 1)
		harness.Says(s, answer, "via NDFrame.copy")
		harness.Says(s, answer, "via import pandas")
		checkFrames(s)
	})
}

// checkFrames wants each choice of frames to have its own, none of the others, and the same total.
func checkFrames(s scenario) {
	const managed, native = "audit", "PyArray_NewCopy"
	total := harness.Table(s, s.file, "stacks").Sum("live_bytes")
	for frames, want := range map[string][2]bool{"all": {true, true}, "managed": {true, false}, "native": {false, true}} {
		for _, words := range [][]string{
			{"report", s.file, "--tree", "inverted"}, {"export", s.file, "--to", "folded", "-o", "-"},
			{"report", s.file, "--from", "first", "--to", "peak"},
			{"diff", s.file, "--to", "peak", "--table", "stacks", "--format", "csv"},
		} {
			out := harness.Memcensus(s, append(words, "--frames", frames)...).Stdout
			if got := [2]bool{strings.Contains(out, managed), strings.Contains(out, native)}; got != want {
				s.Errorf("%s with %s frames has %s and %s: %v", words, frames, managed, native, got)
			}
		}
		if got := harness.Table(s, s.file, "stacks", "--frames", frames).Sum("live_bytes"); got != total {
			s.Errorf("%s frames hold %d bytes of %d", frames, got, total)
		}
	}
}

func TestAFlaskHandlerIsBlamedAfterAttachingToGunicorn(t *testing.T) {
	const requests = 700
	eachScenario(t, func(s scenario) {
		socket := filepath.Join(harness.Dir(s), "http")
		command := s.command(s.python, filepath.Join(filepath.Dir(s.python), "gunicorn"),
			"--workers", "2", "--bind", "unix:"+socket, "--chdir", scenarios, "app:app")
		command.Env = append(command.Env, "HOME="+filepath.Dir(socket), "XDG_RUNTIME_DIR="+filepath.Dir(socket))
		server := harness.Start(s, command)
		client := http.Client{Transport: &http.Transport{
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, "unix", socket)
			},
		}}
		get := func(path string) string {
			response, err := client.Get("http://localhost" + path)
			if err != nil {
				return ""
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			return string(body)
		}
		workers := map[string]bool{}
		harness.Eventually(s, "both workers answer", func() bool {
			if pid := get("/pid"); pid != "" {
				workers[pid] = true
			}
			return len(workers) == 2
		})

		recorder := harness.Start(s, harness.Command(s, "record", "--heap", "-o", s.file, server.PID()))
		harness.Eventually(s, "both workers' objects are recorded", func() bool {
			get("/pid")
			report := harness.Try(s, harness.Command(s, "report", s.file, "--table", "stacks", "--at", "last",
				"--heap-name", "python", "--format", "csv")).Stdout
			for pid := range workers {
				if !strings.Contains(report, ","+pid+",") {
					return false
				}
			}
			return true
		})
		for range requests {
			harness.Says(s, get("/cart?user=ada"), "visits")
		}
		harness.WaitForDump(s, s.file)
		if err := recorder.Process.Signal(syscall.SIGINT); err != nil {
			s.Fatal(err)
		}
		recorder.Wait()
		answer := harness.Memcensus(s, "report", s.file).Stdout
		s.blames(answer, "app.py", "cart", s.truth("app", strconv.Itoa(requests)), 1)
		harness.Says(s, get("/cart"), "visits")
	})
}

func TestAPoolIsBlamedOnItsWorkersLineAndSharesItsBlock(t *testing.T) {
	const workers, block = 3, 64 * harness.MiB
	eachScenario(t, func(s scenario) {
		truth := s.truth("pool")
		for _, method := range []string{"fork", "spawn"} {
			s.file = filepath.Join(harness.Dir(s), method+".census")
			pool := harness.Start(s, s.profiled(scenarios+"pool.py", method))
			pool.Line()
			harness.WaitForDump(s, s.file)
			s.blames(pool.Finish().Stderr, "pool.py", "score", truth, workers)
			harness.Near(s, "shared memory", harness.Table(s, s.file, "ledger").Under("shared").Sum("bytes"), block, 1)
		}
	})
}
