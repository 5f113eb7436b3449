package secrets

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// titled returns a command that takes a title, and allocates until its input ends.
func titled(t *testing.T, title string) []string {
	return []string{testenv.Program(t, "perl"), "-e", `$| = 1; $0 = $ENV{TITLE} // shift; $held = "x" x 30e6; print "ready\n"; <STDIN>`, title}
}

func startTitled(t *testing.T, title string) *harness.Program {
	args := titled(t, title)
	program := harness.Start(t, exec.Command(args[0], args[1:]...))
	program.Line()
	return program
}

// recordJob records a script with secrets in its arguments, whose child has them in its title.
func recordJob(t *testing.T, dir string, flags ...string) (file, answer string) {
	file, script := filepath.Join(dir, "job.census"), filepath.Join(dir, "nightly.sh")
	// Both words lie within the name that the kernel gives the process and its thread.
	must(t, os.WriteFile(script, []byte(`TITLE="j $4 pw=$2" "$5" "$6" "$7"; true`), 0o600))
	args := slices.Concat([]string{"run", "--heap", "--interval", "50ms", "--detail-interval", "50ms", "-o", file}, flags,
		[]string{"--", "sh", script, "--api-token", password, "postgres://a:" + password + "@db/x", customer}, titled(t, "")[:3])
	program := harness.Start(t, harness.Command(t, args...))
	program.Line()
	harness.WaitForDump(t, file)
	harness.Memcensus(t, "ctl", "--recorder", program.PID(), "mark", "login password="+password)
	for call, want := range map[string]string{"status": "has watched sh", "dump --format json": "j acme pw=***"} {
		args := append([]string{"ctl", "--recorder", program.PID()}, strings.Fields(call)...)
		search(t, "ctl "+call, harness.Memcensus(t, args...).Stdout, []string{want})
	}
	return file, program.Finish().Stderr
}

// checkExports exports a recording that names script, and in which the title of "j" has the customer.
func checkExports(t *testing.T, file, script string) {
	for format, names := range map[string][]string{
		"html": {"sh " + script}, "perfetto": {script}, "firefox": {"j (pid"}, "pprof": {"inuse_space"}, "folded": {"Perl_"},
	} {
		out := filepath.Join(t.TempDir(), "out.gz")
		harness.Memcensus(t, "export", file, "--to", format, "-o", out)
		search(t, format, decodeFile(t, out), names, customer, "$held")
		harness.Memcensus(t, "export", file, "--to", format, "-o", out, "--force", "--with-arguments")
		if format == "folded" { // it names processes only if there are several
			search(t, format+" with arguments", decodeFile(t, out), names)
		} else {
			search(t, format+" with arguments", decodeFile(t, out), []string{"j acme pw=***"})
		}
	}
	copied := filepath.Join(t.TempDir(), "copy.census")
	harness.Memcensus(t, "export", file, "-o", copied)
	search(t, "a copy", decodeFile(t, copied), []string{"j acme pw=***", "--api-token"})
	harness.Memcensus(t, "export", file, "-o", copied, "--force", "--anonymize")
	search(t, "an anonymized copy", decodeFile(t, copied), []string{"j anon"}, customer)
}

func TestNoSecretIsRecordedAndNoArgumentIsExported(t *testing.T) {
	t.Parallel()
	file, answer := recordJob(t, t.TempDir())
	search(t, "the answer", answer, []string{"j acme pw=***"})
	search(t, "the recording", decodeFile(t, file), []string{"--api-token", "postgres://a:***@db/x", "login password=***"})
	checkExports(t, file, "nightly.sh")
}

// writeUnmasked writes what the first release would have, which masked nothing.
func writeUnmasked(t *testing.T, path, title string) {
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	file, err := os.Create(path)
	must(t, err)
	defer file.Close()
	writer := census.NewWriter(file)
	must(t, writer.Begin(model.Info{Start: time.Now(), Host: "web1", Target: title}))
	writer.Proc(model.ProcessInfo{ID: 1, Image: model.Image{PID: 7}, Name: title, Args: []string{title}, Root: true})
	writer.Proc(model.ProcessInfo{ID: 2, Image: model.Image{PID: 8}, Name: "sh", Args: []string{"sh", "old.sh", "--api-token", password}})
	stack := &model.Stack{Frames: []*model.Frame{{Lines: []model.Line{{Function: "Perl_grow"}}}}}
	size := model.Known(harness.MiB)
	counters := model.Counters{RSS: size, RSSAnon: size, PSS: size, PSSAnon: size, Anonymous: size, PrivateDirty: size}
	writer.Dump(&model.Dump{Detail: model.Detailed, Settled: true, Processes: []model.ProcessSample{{Proc: 1, Counters: counters, Report: model.Report{
		Nodes:    []model.Node{model.NewNode("cache/https://h/a?token="+password, model.Known(9), model.TextEntry("password", password))},
		Problems: []model.Problem{{Source: "client", Text: "cannot reach redis://:" + password + "@db"}},
		Profiles: []model.Profile{{Heap: "malloc", Samples: []model.Sample{{Stack: stack, Thread: title[:15], AllocatedBytes: 9, AllocatedCount: 1}}}},
	}}, {Proc: 2, Counters: counters}}}, model.Totals{Detail: model.Detailed, Footprint: 2 * harness.MiB, Processes: 2, HasNodes: true, LiveHeap: model.Known(9)})
	must(t, writer.End(&model.End{}))
}

func TestAnOldRecordingIsMaskedOnItsWayOut(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "old.census")
	writeUnmasked(t, file, "j acme pw="+password)
	if !strings.Contains(decodeFile(t, file), password) {
		t.Fatal("the search does not find a secret that is there")
	}
	checkExports(t, file, "old.sh")
	search(t, "the nodes", harness.Memcensus(t, "report", file, "--table", "nodes", "--format", "json").Stdout, []string{"token=***"})
}

func TestAnImportedTraceIsMasked(t *testing.T) {
	t.Parallel()
	trace, out := filepath.Join(t.TempDir(), "trace.json"), filepath.Join(t.TempDir(), "out.pftrace")
	must(t, os.WriteFile(trace, []byte(`{"traceEvents": [
		{"ph": "M", "pid": 3, "name": "process_name", "args": {"name": "/opt/chrome --proxy-password=`+password+` --profile=acme"}},
		{"ph": "M", "pid": 3, "name": "process_labels", "args": {"labels": "https://h/?access_token=`+password+`"}},
		{"ph": "v", "pid": 3, "ts": 1, "id": "1", "name": "periodic_interval", "cat": "disabled-by-default-memory-infra", "args": {"dumps": {
			"allocators": {"malloc": {"guid": "1", "attrs": {"size": {"type": "scalar", "units": "bytes", "value": "1000"}}}}}}}]}`), 0o600))
	harness.Memcensus(t, "export", trace, "-o", out)
	search(t, "the trace", decodeFile(t, out), []string{"chrome", "access_token=***"}, customer)
}

func TestAnonymizingTakesATitleForArguments(t *testing.T) {
	t.Parallel()
	names := map[string]bool{}
	for title, start := range map[string]string{
		"backup --password=" + password: "backup anon", "postgres: acme shop idle": "postgres anon", "postgres: bob shop idle": "postgres anon",
	} {
		file := filepath.Join(t.TempDir(), "snap.census")
		answer := harness.Memcensus(t, "snap", "--anonymize", "--anonymize-key", password, "-o", file, startTitled(t, title).PID()).Stdout
		search(t, title, answer+decodeFile(t, file), []string{start}, customer, "shop", "--password")
		names[harness.Table(t, file, "processes").One(t).Text("process")] = true
	}
	if len(names) != 3 {
		t.Errorf("three titles became %v", names)
	}
}

func TestBudgetsMatchATitleAndSummariesLeaveItOut(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	must(t, os.WriteFile(in("memory.toml"), []byte("[[budget]]\nprocess = \"j a?me*\"\nmax-peak = \"1M\"\n"), 0o600))
	file, _ := recordJob(t, dir, "--budget", in("memory.toml"), "--max-peak", "1M", "--markdown", in("out.md"), "--junit", in("out.xml"))
	for _, name := range []string{"out.md", "out.xml"} {
		search(t, name, decodeFile(t, in(name)), []string{"j a?me", "MiB  j"}, customer)
	}
	check := harness.Try(t, harness.Command(t, "check", file, "--budget", in("memory.toml"), "--format", "markdown", "--with-arguments"))
	search(t, "the summary with arguments", check.Stdout, []string{"The budget is broken", "j acme pw=***"})
}

func TestOurOwnCommandLineStaysOutOfNamesAndMessages(t *testing.T) {
	t.Parallel()
	program, dir := startTitled(t, "job --token="+password), t.TempDir()
	record := harness.Command(t, "record", "--duration", "100ms", "--name", "^job --token="+password+"$")
	record.Dir = dir
	answer := harness.Run(t, record).Stderr
	files, _ := filepath.Glob(filepath.Join(dir, "*.census"))
	search(t, "the recording", answer+files[0]+decodeFile(t, files[0]), []string{"name-job-token", "--name ^job --token=***"})

	snap := harness.Memcensus(t, "snap", program.PID(), "--anonymize", "--anonymize-key", password)
	search(t, "the next command", snap.Stdout, []string{"--anonymize-key '***'"})
	missing := harness.Try(t, harness.Command(t, "run", "mysql -p"+password+" --token "+password))
	search(t, "a command in one word", missing.Stderr, []string{`"mysql -p*** --token ***" not found`})
	page := harness.Try(t, harness.Command(t, "page", "no such://a:"+password+"@h/?token="+password))
	search(t, "an error", page.Stderr, []string{"token=***"})
}
