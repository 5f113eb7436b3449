package fleet

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/test/harness"
)

func counter(daemon *harness.Daemon, name string) float64 {
	_, page := daemon.Get("/metrics")
	value, _ := strconv.ParseFloat(regexp.MustCompile(`(?m)^memcensus_clickhouse_` + name + ` (.*)$`).FindStringSubmatch(page)[1], 64)
	return value
}

func awaitMore(t *testing.T, name string, daemons ...*harness.Daemon) {
	t.Helper()
	for _, daemon := range daemons {
		before := counter(daemon, name)
		harness.Eventually(t, name+" rises", func() bool { return counter(daemon, name) > before })
	}
}

func startDaemon(t *testing.T, dir string, args ...string) *harness.Daemon {
	program := harness.Start(t, withCredentials(harness.DaemonCommand(t, dir, append(args, "--interval", "100ms")...)))
	return &harness.Daemon{Program: program, URL: program.Line(), Dir: dir}
}

func TestThreeDaemonsAndTwoShardsAgreeWithTheRecordingsAfterKills(t *testing.T) {
	servers := startServers(t, 2)
	for statement := range strings.SplitSeq(strings.TrimSuffix(harness.Memcensus(t, "fleet", "schema", "--cluster", "fleet").Stdout, ";\n"), ";") {
		servers[0].ask(statement)
		servers[1].ask(statement)
	}
	for _, s := range servers {
		s.ask("SYSTEM STOP MERGES") // they would hide a row that came twice
	}
	const hostile = `a'); --\`
	// One name for each shard, and a third.
	hosts := append(strings.Fields(servers[0].ask("SELECT min(concat('web', toString(number)) AS name) FROM numbers(20) GROUP BY cityHash64(name) % 2")), "db")
	var daemons []*harness.Daemon
	var programs []*harness.Program
	start := func(i int, dir string) *harness.Daemon {
		return startDaemon(t, dir, "--clickhouse", servers[i%2].URL, "--host", hosts[i], "--label", "version=1", programs[i].PID())
	}
	for i := range hosts {
		programs = append(programs, harness.StartStepper(t, hostile, fmt.Sprint(10*(i+1))))
		daemons = append(daemons, start(i, harness.Dir(t)))
	}
	awaitMore(t, "sent_dumps_total", daemons...)

	// A stopped server takes requests and answers none, so the kill meets inserts under way.
	_ = servers[0].Process.Signal(syscall.SIGSTOP)
	programs[0].Say("cache 30")
	harness.Eventually(t, "data waits", func() bool { return counter(daemons[0], "waiting_bytes") > 1500 })
	_ = servers[0].Process.Kill()
	servers[0].Wait()
	awaitMore(t, "failures_total", daemons[0], daemons[2])
	_ = daemons[2].Process.Kill()
	daemons[2].Wait()
	servers[0].start().ask("SYSTEM STOP MERGES")
	daemons[2] = start(2, daemons[2].Dir)
	awaitMore(t, "sent_dumps_total", daemons...)
	_ = daemons[1].Process.Kill()
	daemons[1].Wait()
	daemons[1] = start(1, daemons[1].Dir)
	awaitMore(t, "sent_dumps_total", daemons[1])

	var peaks int64
	for i, daemon := range daemons {
		_ = daemon.Process.Signal(syscall.SIGTERM)
		if log := daemon.Wait().Stderr; strings.Contains(log, harness.ClickHousePassword) {
			t.Errorf("the log has the password:\n%s", log)
		}
		var dumps harness.Rows
		files, _ := filepath.Glob(filepath.Join(daemon.Dir, "recordings", "*", "*.census"))
		for _, file := range files {
			dumps = append(dumps, harness.Table(t, file, "dumps")...)
		}
		where := " WHERE host = '" + hosts[i] + "'"
		got := servers[1].ask("SELECT count(), sum(footprint) FROM memcensus.dumps"+where) + "\t" + servers[1].ask("SELECT sum(bytes) FROM memcensus.ledger"+where)
		if want := fmt.Sprintf("%d\t%d\t%d", len(dumps), dumps.Sum("footprint"), dumps.Where("detail", "detailed").Sum("footprint")); got != want || len(dumps) < 8 {
			t.Errorf("for %s ClickHouse has %s, and the recordings %s", hosts[i], got, want)
		}
		var peak int64
		for _, dump := range dumps {
			peak = max(peak, dump.Int("footprint"))
		}
		peaks += peak
	}
	for _, s := range servers {
		if s.ask("SELECT count() FROM memcensus.dumps_local") == "0" {
			t.Error("a shard is empty")
		}
	}
	row := servers[0].fleet("--program", hostile, "--label", "version=1").Where("program", hostile).Where("hosts", 3).One(t)
	harness.Near(t, "the fleet", row.Int("total"), 90*mib, 3)
	if row.Int("total") != peaks {
		t.Errorf("the fleet has %d, and the recordings %d", row.Int("total"), peaks)
	}
}

func TestWhatIsDeletedBeforeItIsSentIsCounted(t *testing.T) {
	dir := harness.Dir(t)
	old := filepath.Join(dir, "recordings", "old")
	if err := os.MkdirAll(old, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(old, "20200101T000000.000Z.census"), make([]byte, 2*mib), 0o600); err != nil {
		t.Fatal(err)
	}
	// A daemon that wants another token stands for a server that takes nothing.
	program := harness.StartStepper(t, "shop", "1")
	refusing := harness.StartDaemon(t, program.PID())
	daemon := startDaemon(t, dir, "--max-size", "1M", "--clickhouse", refusing.URL, program.PID())
	harness.Eventually(t, "the loss is counted", func() bool {
		return counter(daemon, "dropped_recordings_total") == 1 && counter(daemon, "dropped_bytes_total") == 2*mib && counter(daemon, "failures_total") > 0
	})
	harness.Says(t, daemon.Errors(), "the data waits on disk")
}
