package serve

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const mib = 1 << 20

// own returns a name that only a process of this test run has.
func own(name string) string { return fmt.Sprint(name, os.Getpid()) }

func metric(daemon *harness.Daemon, series string) int64 {
	_, page := daemon.Get("/metrics")
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (.*)$`).FindStringSubmatch(page)
	if match == nil {
		return -1
	}
	value, _ := strconv.ParseFloat(match[1], 64)
	return int64(value)
}

func awaitFootprint(t *testing.T, daemon *harness.Daemon, program string, mebibytes int64) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%s has %d MiB", program, mebibytes), func() bool {
		bytes := metric(daemon, fmt.Sprintf("memcensus_footprint_bytes{program=%q}", program))
		return bytes >= mebibytes*mib && bytes <= (mebibytes+3)*mib
	})
}

func writeConfig(t *testing.T, path, format string, args ...any) string {
	if err := os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAKilledProgramsLastMinutesOutlastTheLimitAndItsRestartIsFound(t *testing.T) {
	config := writeConfig(t, filepath.Join(t.TempDir(), "serve.toml"), `interval = "100ms"
max-size = "1M"
[[target]]
program = "shop"
name = "^%s$"`, own("shop"))
	daemon := harness.StartDaemon(t, "--config", config)
	awaitFootprint(t, daemon, "shop", 0)
	shop := harness.StartStepper(t, own("shop"), "40")
	awaitFootprint(t, daemon, "shop", 40)
	_ = shop.Process.Kill()
	harness.Eventually(t, "the kill is counted", func() bool { return metric(daemon, `memcensus_kills_total{program="shop"}`) == 1 })
	harness.StartStepper(t, own("shop"), "25")
	awaitFootprint(t, daemon, "shop", 25)
	_ = daemon.Process.Kill()
	daemon.Wait()

	// Later recordings than that of the kill, and more than fit.
	for hour := range 20 {
		writeConfig(t, filepath.Join(daemon.Dir, "recordings", "shop", fmt.Sprintf("29990101T%02d0000.000Z.census", hour)), "%100000s", "")
	}
	again := harness.Start(t, harness.DaemonCommand(t, daemon.Dir, "--config", config))
	daemon = &harness.Daemon{Program: again, URL: again.Line(), Dir: daemon.Dir}
	harness.Eventually(t, "files are deleted", func() bool { return metric(daemon, "memcensus_deleted_files_total") > 9 })
	var size int64
	_ = filepath.WalkDir(daemon.Dir, func(_ string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil && !entry.IsDir() {
			size += info.Size()
		}
		return nil
	})
	killed, _ := filepath.Glob(filepath.Join(daemon.Dir, "recordings", "shop", "*-killed.census"))
	if size > mib || len(killed) != 1 {
		t.Fatalf("the folder has %d bytes, and of the kill %v", size, killed)
	}
	harness.Near(t, "the footprint at the kill", harness.Table(t, killed[0], "findings").Where("kind", "killed").One(t).Int("bytes"), 40*mib, 4)
	harness.CheckSums(t, killed[0])
	if summary := harness.Summary(t, killed[0]); summary["complete"] != true || summary["target"] != "shop" {
		t.Errorf("got %v", summary)
	}
}

func TestABadConfigurationNeverReplacesARunningOne(t *testing.T) {
	const format = "interval = \"100ms\"\n[[target]]\nname = %q"
	config := writeConfig(t, filepath.Join(t.TempDir(), "serve.toml"), format, own("first"))
	first := harness.StartStepper(t, own("first"), "10")
	harness.StartStepper(t, own("second"), "20")
	daemon := harness.StartDaemon(t, "--config", config)
	awaitFootprint(t, daemon, own("first"), 10)

	writeConfig(t, config, format, "second(")
	_ = daemon.Process.Signal(syscall.SIGHUP)
	harness.Eventually(t, "it complains", func() bool {
		return strings.Contains(daemon.Errors(), `serve.toml:3: \"second(\" is not a regular expression`)
	})
	first.Say("cache 10")
	awaitFootprint(t, daemon, own("first"), 20)
	if failures := metric(daemon, `memcensus_failures_total{kind="config"}`); failures != 1 {
		t.Errorf("%d failures are counted", failures)
	}

	writeConfig(t, config, format, own("second"))
	_ = daemon.Process.Signal(syscall.SIGHUP)
	awaitFootprint(t, daemon, own("second"), 20)
	harness.Says(t, harness.Try(t, harness.DaemonCommand(t, daemon.Dir, "--config", config)).Stderr, "another `memcensus serve` uses")
	_ = daemon.Process.Signal(syscall.SIGTERM)
	files, _ := filepath.Glob(filepath.Join(daemon.Dir, "recordings", "*", "*.census"))
	if code := daemon.Wait().Code(); code != 0 || len(files) != 2 {
		t.Fatalf("it exited with %d and left %v", code, files)
	}
	for _, file := range files {
		if harness.Summary(t, file)["complete"] != true {
			t.Errorf("%s is not complete", file)
		}
	}
}

func TestMistakesAtTheStart(t *testing.T) {
	dir := t.TempDir()
	for text, phrase := range map[string]string{
		"\nlisten = \"9789\"":             `:2: listen "9789" is no address`,
		"[[target]]\nprogram = \"a\"":     ":1: this target picks no process",
		"[[target]]\nunti = \"a\"":        `:2: there is no key "unti"; did you mean unit?`,
		"clickhouse = http://a:secret@db": ":1: the value needs quotes",
		"group-by = \"pod\"":              `:1: "pod" is no grouping`,
		"interval = \"soon\"":             `:1: "soon" is not a`,
	} {
		result := harness.Try(t, harness.Command(t, "serve", "--check", "--config", writeConfig(t, filepath.Join(dir, "serve.toml"), "%s", text)))
		harness.Says(t, result.Stderr, phrase)
		if result.Code() != 2 || strings.Contains(result.Stderr, "secret") {
			t.Errorf("%q gave %d", text, result.Code())
		}
	}
	harness.Memcensus(t, "serve", "--check", "--config", testenv.Repo("packaging", "serve.toml"))
	// The address is one for documentation, which no machine has.
	open := harness.Command(t, "serve", "--dir", dir, "--name", own("none"), "--listen", "192.0.2.1:9789")
	open.Env = []string{}
	harness.Says(t, harness.Try(t, open).Stderr, "set MEMCENSUS_TOKEN")
}

func TestTheWholeHostIsDividedIntoProgramsAndClientsAreFound(t *testing.T) {
	testenv.Root(t)
	dir := harness.Dir(t)
	build := exec.Command("go", "build", "-o", filepath.Join(dir, "shop"), ".")
	build.Dir = testenv.Repo("examples", "shop")
	harness.Run(t, build)
	serve := harness.DaemonCommand(t, filepath.Join(dir, "state"), "--interval", "200ms", "--group-by", "program")
	host := exec.Command("unshare", append([]string{"--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", `"$@" & read go
/usr/bin/python3 -c "import os, time; held = b'x' * (100 << 20); os.fork(); os.fork(); time.sleep(600)" &
while "$0"/shop; do :; done >/dev/null`, dir}, serve.Args...)...)
	host.Env = serve.Env
	program := harness.Start(t, host)
	daemon := &harness.Daemon{Program: program, URL: program.Line()}
	program.Say("go")
	harness.Eventually(t, "four processes share 100 MiB", func() bool {
		bytes := metric(daemon, `memcensus_footprint_bytes{program="python3"}`)
		return metric(daemon, `memcensus_processes{program="python3"}`) == 4 && bytes > 100*mib && bytes < 115*mib
	})
	harness.Eventually(t, "the shop's own subsystem is a series", func() bool {
		return metric(daemon, `memcensus_ledger_bytes{path="go/heap/cache",program="shop"}`) > mib
	})
}
