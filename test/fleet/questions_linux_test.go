package fleet

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/test/harness"
)

func record(t *testing.T, mebibytes int) string {
	file := filepath.Join(t.TempDir(), "stepper.census")
	program := harness.Start(t, harness.Command(t, "run", "-q", "--heap", "-o", file, "--", harness.Workload(t, "stepper.c")))
	program.Say(fmt.Sprint("cache ", mebibytes))
	program.Line()
	harness.Memcensus(t, "ctl", "--recorder", program.PID(), "dump")
	program.Finish()
	return file
}

func TestQuestionsAboutExportedRecordings(t *testing.T) {
	db := startServers(t, 1)[0]
	export := func(file, host, version string) harness.Result {
		return harness.Run(t, withCredentials(harness.Command(t, "export", file, "--to", "clickhouse", "-o", db.URL, "--host", host, "--label", "version="+version)))
	}
	small, large := record(t, 20), record(t, 60)
	for _, host := range []string{"a", "b", "c"} {
		export(small, host, "1")
	}
	export(large, "d", "2")
	harness.Says(t, export(large, "d", "2").Stderr, "stored 0 new dumps")

	harness.Near(t, "the total", db.fleet().Where("program", "stepper").Where("hosts", 4).One(t).Int("total"), 120*mib, 5)
	if paths := db.fleet("--paths"); paths[0].Text("path") != "malloc/live" {
		t.Errorf("the paths are %v", paths)
	}
	harness.Near(t, "the outlier", db.fleet("outliers").Where("host", "d").One(t).Int("excess"), 40*mib, 3)
	harness.Near(t, "the change", db.fleet("change", "version=1", "version=2").One(t).Int("change"), 40*mib, 3)
	if rows := db.fleet("outliers", "--label", "version=1"); len(rows) > 0 {
		t.Errorf("like hosts gave %v", rows)
	}
	readOnly := harness.Command(t, "fleet", "--clickhouse", db.URL)
	readOnly.Env = append(readOnly.Env, "MEMCENSUS_CLICKHOUSE_USER=reader")
	harness.Says(t, harness.Run(t, readOnly).Stdout, "stepper")
	if got := db.ask("SELECT max(live_bytes) > 50000000 FROM memcensus.stacks WHERE has(frames, 'fill_cache')"); got != "1" {
		t.Errorf("the stack is not there: %s", got)
	}

	if row := db.fleet("change", "--ago", "7d").One(t); row["before"] != nil || row["change"] != nil {
		t.Errorf("a period without data gave %v", row)
	}
	db.ask("INSERT INTO memcensus.dumps (started, time, host, program, footprint) SELECT today() - 7, now() - 7 * 86400, 'a', 'stepper', 5242880")
	harness.Near(t, "the week's change", db.fleet("change", "--ago", "7d").One(t).Int("change"), 15*mib, 8)

	for phrase, url := range map[string]string{
		"set MEMCENSUS_CLICKHOUSE_USER": db.URL,
		"takes no user, password":       strings.Replace(db.URL, "//", "//writer:hunter2@", 1),
		"write it as http://":           "localhost:8123",
	} {
		stderr := harness.Try(t, harness.Command(t, "fleet", "--clickhouse", url)).Stderr
		harness.Says(t, stderr, phrase)
		if strings.Contains(stderr, "hunter2") {
			t.Errorf("the error repeats the password: %s", stderr)
		}
	}
}
