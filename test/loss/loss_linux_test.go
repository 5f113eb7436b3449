package loss

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shell is a shell under `run`, which writes out/job.census.
type shell struct {
	*harness.Program
	t         *testing.T
	dir, file string
}

func startShell(t *testing.T, flags ...string) *shell {
	s := &shell{t: t, dir: t.TempDir()}
	s.file = filepath.Join(s.dir, "out", "job.census")
	must(t, os.Mkdir(filepath.Dir(s.file), 0o755))
	command := harness.Command(t, append(append([]string{"run", "--interval", "50ms", "-o", "out/job.census"}, flags...), "--", "sh", "-e")...)
	command.Dir = s.dir
	s.Program = harness.Start(t, command)
	t.Cleanup(func() {
		for _, path := range s.sheltered() {
			_ = os.Remove(path)
		}
	})
	s.do("true").mark("before")
	return s
}

// do runs a line that must succeed.
func (s *shell) do(line string) *shell {
	s.t.Helper()
	s.Say(line + "; echo done")
	s.Line()
	return s
}

func (s *shell) mark(name string) {
	harness.Eventually(s.t, "the recorder takes a mark", func() bool {
		return harness.Try(s.t, harness.Command(s.t, "ctl", "--recorder", s.PID(), "mark", name)).Code() == 0
	})
}

func (s *shell) sheltered() []string {
	paths, _ := filepath.Glob("/var/tmp/memcensus-" + s.PID() + "-*")
	return paths
}

func marks(t *testing.T, file string) (names string) {
	var events harness.Rows
	if result := harness.Try(t, harness.Command(t, "report", file, "--table", "events", "--format", "json")); result.Code() == 0 {
		harness.Decode(t, result.Stdout, &events)
	}
	for _, row := range events.Where("kind", "mark") {
		names += row.Text("name") + ";"
	}
	return names
}

var nextCommand = regexp.MustCompile(`memcensus report (\S+)`)

// finish returns the file that the answer names, once it has checked that it is whole.
func (s *shell) finish() string {
	s.t.Helper()
	s.mark("after")
	result := s.Finish()
	match := nextCommand.FindStringSubmatch(result.Stderr)
	if result.Code() != 0 || match == nil {
		s.t.Fatalf("it ended with %+v", result)
	}
	file := match[1]
	if !filepath.IsAbs(file) {
		file = filepath.Join(s.dir, file)
	}
	info, err := os.Lstat(file)
	must(s.t, err)
	if got := marks(s.t, file); got != "before;after;" || harness.Summary(s.t, file)["complete"] != true || info.Mode() != 0o600 {
		s.t.Errorf("%s has the marks %q and the mode %v, or is not complete", file, got, info.Mode())
	}
	return file
}

func TestARecordingComesBackToItsPath(t *testing.T) {
	testenv.Program(t, "git")
	for name, line := range map[string]string{
		"git clean":             "git init -q .; git clean -xfdq; test ! -e out",
		"deleted":               "rm out/job.census",
		"its folder made again": "rm -r out; sleep 2; mkdir out; sleep 2; rmdir out; mkdir out",
		"its folder renamed":    "mv out old",
		"truncated":             ": > out/job.census",
		"cut":                   "truncate -s 100 out/job.census",
		"stashed":               "cp out/job.census copy; rm out/job.census; sleep 1; mv copy out/job.census",
		// Whoever removes a tree has it open, however long that takes.
		"a slow removal": "mkdir out/deep; exec 3< out/deep; rm out/job.census; sleep 3; exec 3<&-; rmdir out/deep out",
	} {
		for _, flags := range [][]string{nil, {"--keep", "1h"}} {
			if flags != nil && name != "deleted" {
				continue
			}
			t.Run(name+strings.Join(flags, " "), func(t *testing.T) {
				t.Parallel()
				s := startShell(t, flags...).do(line)
				if file := s.finish(); file != s.file || len(s.sheltered()) > 0 {
					t.Errorf("the recording is %s, and %v is left", file, s.sheltered())
				}
			})
		}
	}
}

func TestWhatTookThePathIsLeftAlone(t *testing.T) {
	for name, c := range map[string]struct{ line, theirs string }{
		"another file":         {"echo theirs > new; mv new out/job.census", "out/job.census"},
		"overwritten in place": {"echo theirs > out/job.census", "out/job.census"},
		"a link":               {"echo theirs > victim; ln -sf ../victim out/job.census", "victim"},
		"a link to a folder":   {"mkdir victim; echo theirs > victim/only; rm -r out; ln -s victim out", "victim/only"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startShell(t).do(c.line)
			harness.Eventually(t, "the place is told", func() bool { return strings.Contains(s.Errors(), "for now it is kept as /var/tmp/") })
			file := s.finish()
			if content, _ := os.ReadFile(filepath.Join(s.dir, c.theirs)); string(content) != "theirs\n" || file == s.file {
				t.Errorf("%s holds %q, and the recording is %s", c.theirs, content, file)
			}
			if planted, _ := filepath.Glob(filepath.Join(s.dir, "victim", "*.census")); len(planted) > 0 {
				t.Errorf("the link was followed to %v", planted)
			}
		})
	}
}

func TestARenamedRecordingGoesOnGrowing(t *testing.T) {
	t.Parallel()
	s := startShell(t).do("mv out/job.census moved")
	harness.Eventually(t, "it is back", func() bool { return marks(t, s.file) == "before;" })
	s.finish()
	if marks(t, filepath.Join(s.dir, "moved")) != "before;after;" {
		t.Error("the renamed file is not whole")
	}
}

func TestALostRecordingSurvivesAKillOfTheRecorder(t *testing.T) {
	for line, isHome := range map[string]bool{"rm out/job.census": true, "rm -r out": false} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			s := startShell(t).do(line)
			s.mark("after")
			file := s.file
			if !isHome {
				file = "/var/tmp/memcensus-" + s.PID() + "-job.census"
			}
			harness.Eventually(t, "it is written out again", func() bool { return marks(t, file) != "" })
			must(t, s.Process.Kill())
			s.Wait()
			if marks(t, file) != "before;after;" {
				t.Errorf("%s has the marks %q", file, marks(t, file))
			}
		})
	}
}

func TestKeepDoesNotReplaceAnothersFile(t *testing.T) {
	t.Parallel()
	target := harness.Start(t, exec.Command("sleep", "600"))
	dir := t.TempDir()
	file, beside := filepath.Join(dir, "job.census"), filepath.Join(dir, "job-2.census")
	recorder := harness.Start(t, harness.Command(t, "record", "--interval", "20ms", "--keep", "200ms", "-o", file, target.PID()))
	harness.Eventually(t, "it records", func() bool {
		return harness.Try(t, harness.Command(t, "ctl", "--recorder", recorder.PID(), "status")).Code() == 0
	})
	// The recorder stands still, since no check can see a file that comes between it and its rename.
	must(t, recorder.Process.Signal(syscall.SIGSTOP))
	must(t, os.WriteFile(file+".new", []byte("theirs"), 0o600))
	must(t, os.Rename(file+".new", file))
	must(t, recorder.Process.Signal(syscall.SIGCONT))
	harness.Eventually(t, "the place is told", func() bool { return strings.Contains(recorder.Errors(), "for now it is kept as") })
	must(t, recorder.Process.Signal(syscall.SIGINT))
	harness.Says(t, recorder.Wait().Stderr, "memcensus report "+beside)
	if content, _ := os.ReadFile(file); string(content) != "theirs" || harness.Summary(t, beside)["kept_from"] == nil {
		t.Errorf("their file holds %q, and ours %v", content, harness.Summary(t, beside))
	}
}

func TestTheControlSocketComesBack(t *testing.T) {
	t.Parallel()
	s := startShell(t)
	s.do("rm /tmp/memcensus-$(id -u)/$PPID.sock").finish()
}

func TestAnUnattendedHeapDumpComesBack(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "out")
	file := filepath.Join(dir, "node.census")
	must(t, os.Mkdir(dir, 0o755))
	command := harness.Command(t, "run", "-q", "-o", file, "--dump-above", "100M", "--heap-dump", "--", testenv.Program(t, "node"), "-e",
		`class Hoard { held = Buffer.alloc(120 << 20, 1) }; globalThis.hoard = new Hoard(); process.stdin.resume()`)
	command.Env = []string{}
	program := harness.Start(t, command)
	harness.Eventually(t, "the heap is dumped", func() bool {
		return strings.Contains(harness.Try(t, harness.Command(t, "report", file, "--table", "events")).Stdout, "heap-dump")
	})
	must(t, os.RemoveAll(dir))
	program.Finish()
	dump := harness.Table(t, file, "events").Where("kind", "heap-dump").One(t).Text("name")
	harness.Says(t, harness.Memcensus(t, "heap", dump, "--class", "^Hoard$").Stdout, "Hoard")
}

func TestServeWritesItsOpenRecordingsOutAgain(t *testing.T) {
	t.Parallel()
	daemon := harness.StartDaemon(t, "--interval", "100ms", "--group-by", "program", harness.StartStepper(t, "shop", "1").PID())
	find := func() (files []string) {
		harness.Eventually(t, "there is a recording", func() bool {
			files, _ = filepath.Glob(filepath.Join(daemon.Dir, "recordings", "shop", "*.census"))
			return len(files) > 0
		})
		return files
	}
	file := find()[0]
	daemon.Call("Mark", `{"name": "before"}`, new(any))
	must(t, os.RemoveAll(daemon.Dir))
	daemon.Call("GetTable", `{"program": "shop", "table": "dumps"}`, new(any))
	harness.Eventually(t, "it is back", func() bool { return marks(t, file) == "before;" })

	must(t, os.WriteFile(file+".new", []byte("theirs"), 0o600))
	must(t, os.Rename(file+".new", file))
	harness.Eventually(t, "it is back beside their file", func() bool { return marks(t, find()[len(find())-1]) == "before;" })
	if content, _ := os.ReadFile(file); string(content) != "theirs" {
		t.Errorf("their file holds %q", content)
	}
}

func TestVerdictsAreWrittenThoughTheirFolderWasRemoved(t *testing.T) {
	t.Parallel()
	for _, line := range []string{"rm -r reports", `rm -r "$PWD"`} {
		dir := filepath.Join(t.TempDir(), "job")
		must(t, os.MkdirAll(filepath.Join(dir, "reports"), 0o755))
		command := harness.Command(t, "run", "--max-peak", "1G", "--junit", "reports/memory.xml", "--markdown", "summary.md", "--", "sh", "-c", "sleep 0.3; "+line)
		command.Dir = dir
		harness.Run(t, command)
		for name, want := range map[string]string{"reports/memory.xml": "<testsuite", "summary.md": "holds"} {
			content, err := os.ReadFile(filepath.Join(dir, name))
			must(t, err)
			harness.Says(t, string(content), want)
		}
	}
}
