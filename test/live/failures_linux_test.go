package live

import (
	"bytes"
	"compress/gzip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/memcensus/memcensus/test/harness"
)

func TestBadInputGetsOneClearLine(t *testing.T) {
	pid := ready(t, hardcase(t, "nothing"))
	good := snap(t, pid).file
	dir := t.TempDir()
	for name, content := range map[string]string{"taken": "keep me", "empty": "", "crlf": "#!/bin/sh\r\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), map[bool]os.FileMode{true: 0o700, false: 0o600}[name == "crlf"]); err != nil {
			t.Fatal(err)
		}
	}
	threads, _ := filepath.Glob("/proc/self/task/*")
	thread := filepath.Base(threads[0])
	if thread == strconv.Itoa(os.Getpid()) {
		thread = filepath.Base(threads[1])
	}

	for _, c := range []struct {
		args   string
		code   int
		phrase string
	}{
		{"snap 4194304", 1, "no process has pid 4194304"},
		{"record 4194304", 1, "no process has pid 4194304"},
		{"snap " + thread, 1, "is a thread of process"},
		{"snap nginx", 2, "use --name nginx"},
		{"snap", 2, "give one target"},
		{"snap --all " + pid, 2, "give one target"},
		{"snap --name (", 2, "missing closing )"},
		{"snap --cgroup /no/such/group", 1, "there is no cgroup"},
		{"snap --detail full " + pid, 2, "use background, light or detailed"},
		{"snap -o taken " + pid, 1, "add --force"},
		{"snap -o /dev/full " + pid, 1, "no space left on device"},
		{"record --duration soon " + pid, 2, "write it like 250ms"},
		{"run no-such-command", 127, "not found"},
		{"run ./taken", 126, "chmod +x"},
		{"run ./crlf", 127, "CRLF"},
		{"run --force -o taken ./crlf", 127, "CRLF"},
		{"run /tmp", 126, "directory"},
		{"run", 125, "give a command"},
		{"run --bogus true", 125, "unknown flag"},
		{"run --heap-interval lots true", 125, "is not a size"},
		{"run -o no/dir/f touch ran", 125, "its directory does not exist"},
		{"run -o taken touch ran", 125, "add --force"},
		{"run -o . touch ran", 125, "is a directory"},
		{"report", 2, "give one file"},
		{"check a --max-peak 1 GB", 2, `not "a" and "GB"; put a value with a space in quotes`},
		{"report a --json", 2, "use --format json"},
		{"report a --format yaml", 2, `--format: "yaml" is no format`},
		{"snap --heap", 2, "it goes with run, record, serve or view"},
		{"/bin/sh", 2, "run it with `memcensus run -- /bin/sh`"},
		{"export a --to json", 2, "--table NAME --format json"},
		{"export a --to html", 2, "-o OUT"},
		{"export a -o b.html", 1, "there is no file a"},
		{"report absent", 1, "there is no file absent"},
		{"report empty", 1, "is empty"},
		{"report taken", 1, "no format that memcensus knows"},
		{"report .", 1, "is a directory"},
		{"report " + good + " --table proceses", 2, "processes"},
		{"report " + good + " --format xml", 2, "use text, json or csv"},
		{"report " + good + " --at 7", 1, "there is no dump 7"},
		{"report " + good + " --at middle", 2, "use peak, first, last"},
		{"report " + good + " --pid 4194304", 1, "no process with pid"},
		{"export " + good + " -o out", 2, "give a format and a file"},
		{"export " + good + " --to pprof -o out", 1, "run --heap"},
		{"export " + good + " --to census --force -o " + good, 2, "is the input"},
		{"ctl --recorder ./absent.sock dump", 1, "no recorder listens"},
		{"reprot", 2, "Did you mean this? report"},
	} {
		command := harness.Command(t, strings.Fields(c.args)...)
		command.Dir = dir
		result := harness.Try(t, command)
		if result.Code() != c.code || result.Stdout != "" || strings.Count(result.Stderr, "\n") != 1 || !strings.Contains(result.Stderr, c.phrase) {
			t.Errorf("%s: want status %d and one line with %q, got %d %q %q", c.args, c.code, c.phrase, result.Code(), result.Stdout, result.Stderr)
		}
	}
	entries, _ := os.ReadDir(dir)
	if kept, _ := os.ReadFile(filepath.Join(dir, "taken")); len(entries) != 3 || string(kept) != "keep me" {
		t.Errorf("the failures left %v, and %q", entries, kept)
	}
}

func TestAFullDiskCostsOnlyTheRestOfTheRecording(t *testing.T) {
	command, dir := isolated(t, `mkdir m; mount -t tmpfs -o size=16k none m
		"$mc" run --interval 5ms -o m/f sh -c 'until [ -s errors ]; do sleep 0.02; done; echo finished' 2>errors || echo "status $?"
		cp m/f errors.census`, "--mount")
	if output := harness.Run(t, command).Stdout; output != "finished\nstatus 125\n" {
		t.Errorf("the output is %q", output)
	}
	errors, _ := os.ReadFile(filepath.Join(dir, "errors"))
	if bytes.Count(errors, []byte("\n")) != 1 || !bytes.Contains(errors, []byte("no space left on device; free some space")) {
		t.Errorf("the errors are %q", errors)
	}
	file := filepath.Join(dir, "errors.census")
	if summary := harness.Summary(t, file); summary["complete"] != false || summary.Int("dumps") == 0 {
		t.Errorf("the summary is %v", summary)
	}
	harness.CheckSums(t, file)
}

func TestTheTargetAndTheFileSurviveTheRecorder(t *testing.T) {
	for _, flags := range [][]string{nil, {"--every-process"}} {
		file := newFile(t)
		args := append(append([]string{"run", "--interval", "50ms", "-o", file}, flags...), harness.Workload(t, "hardcase.c"), "on_demand")
		recorder := harness.Start(t, harness.Command(t, args...))
		recorder.Line()
		recorder.Say("")
		recorder.Line()
		harness.WaitForDump(t, file)
		if err := recorder.Process.Signal(syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		harness.Eventually(t, "the recorder is dead", func() bool {
			status, _ := os.ReadFile("/proc/" + recorder.PID() + "/status")
			return bytes.Contains(status, []byte("zombie"))
		})
		recorder.Say("")
		recorder.Line()

		summary := harness.Summary(t, file)
		harness.Near(t, "the peak", summary.Int("peak_footprint"), size, 2)
		if summary["complete"] != false || summary["exit_code"] != nil {
			t.Errorf("the summary is %v", summary)
		}
		harness.Says(t, harness.Memcensus(t, "report", file, "--table", "dumps").Stderr, "warning: the recording is unfinished")
	}
}

func TestAFileIsKnownByItsContent(t *testing.T) {
	file := snap(t, ready(t, hardcase(t, "plain"))).file
	want := harness.Memcensus(t, "report", file, "--table", "ledger", "--format", "csv").Stdout
	plain, _ := os.ReadFile(file)
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, _ = writer.Write(plain)
	_ = writer.Close()
	encoder, _ := zstd.NewWriter(nil)

	for name, content := range map[string][]byte{"plain": plain, "gzip": zipped.Bytes(), "zstd": encoder.EncodeAll(plain, nil)} {
		path := filepath.Join(t.TempDir(), "data.json")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		piped := harness.Command(t, "report", "-", "--table", "ledger", "--format", "csv")
		piped.Stdin = bytes.NewReader(content)
		for _, command := range []*exec.Cmd{piped, harness.Command(t, "report", path, "--table", "ledger", "--format", "csv")} {
			if got := harness.Run(t, command); got.Stdout != want || got.Stderr != "" {
				t.Errorf("%s: %v gives %+v", name, command.Args, got)
			}
		}
	}
}

func TestHelpVersionAndCompletion(t *testing.T) {
	harness.Says(t, harness.Memcensus(t, "--version").Stdout, "memcensus version ")
	for _, command := range []string{"run", "record", "snap", "report", "export", "ctl", "doctor"} {
		harness.Says(t, harness.Memcensus(t, command, "--help").Stdout, "Examples: memcensus "+command)
	}
	check := exec.Command("bash", "-n")
	check.Stdin = strings.NewReader(harness.Memcensus(t, "completion", "bash").Stdout)
	harness.Run(t, check)
	harness.Says(t, harness.Memcensus(t, "__complete", "report", "f", "--table", "").Stdout, "processes ledger")
}

func TestADiskThatIsFullForAWhileCostsNothing(t *testing.T) {
	for _, flags := range []string{"", "--keep 200ms"} {
		command, dir := isolated(t, `mkdir m; mount -t tmpfs -o size=1m none m; export mc
			"$mc" run -q --interval 5ms `+flags+` -o m/f sh -c 'until [ -s errors ]; do cat /dev/zero >> m/fill 2> /dev/null; sleep 0.02; done
				"$mc" ctl --recorder $PPID mark full; sleep 0.3; rm m/fill' 2>errors
			cp m/f whole.census`, "--mount")
		harness.Run(t, command)
		file := filepath.Join(dir, "whole.census")
		if summary := harness.Summary(t, file); summary["complete"] != true {
			t.Errorf("with %q the summary is %v", flags, summary)
		}
		if flags == "" {
			harness.Table(t, file, "events").Where("name", "full").One(t)
		}
		harness.CheckSums(t, file)
	}
}
