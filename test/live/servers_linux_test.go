package live

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// sumKiB adds up fields of a file in /proc, by other means than the product's.
func sumKiB(path, fields string) (bytes int64) {
	text, _ := os.ReadFile(path)
	for _, match := range regexp.MustCompile(`(?m)^(?:`+fields+`):\s+(\d+) kB`).FindAllSubmatch(text, -1) {
		kib, _ := strconv.ParseInt(string(match[1]), 10, 64)
		bytes += kib << 10
	}
	return bytes
}

func TestPostgresBuffersCountThoughNobodyMapsThem(t *testing.T) {
	server := harness.StartPostgres(t, "shared_buffers=256MB", "bgwriter_lru_maxpages=0", "max_wal_size=4GB")
	harness.Run(t, server.Client("-c", "create unlogged table t as select i, repeat('x', 1000) from generate_series(1, 1) i",
		"-c", "insert into t select i, repeat('x', 1000) from generate_series(1, 100000) i"))
	buffers := int64(number(t, strings.TrimSpace(harness.Run(t, server.Client("-c", "select pg_relation_size('t')")).Stdout)))
	harness.Eventually(t, "the backend has gone", func() bool {
		return strings.TrimSpace(harness.Run(t, server.Client("-c", "select count(*) from pg_stat_activity where backend_type = 'client backend'")).Stdout) == "1"
	})

	own := snapWith(t, harness.Unprivileged, server.PID())
	if own.summary()["lower_bound"] != true || own.footprint() > buffers {
		t.Errorf("without root the figure must be a lower bound:\n%s", own.answer)
	}
	harness.Says(t, own.answer, "Footprint at least")
	harness.Says(t, own.answer, "run as root")

	testenv.Root(t)
	for _, detail := range []string{"detailed", "light"} {
		s := snap(t, "--detail", detail, server.PID())
		// PostgreSQL's own tables of locks and buffers, and its log buffer, come on top.
		if shared := s.ledger("shared"); shared < buffers || shared > buffers+32*mib || s.summary()["lower_bound"] != false {
			t.Errorf("the table fills %d bytes of buffers:\n%s", buffers, s.answer)
		}
		if pss := s.table("processes").Sum("pss"); pss > buffers {
			t.Errorf("PSS is %d, so the buffers were mapped and this proves nothing", pss)
		}
	}
}

func TestNginxIsFollowedAsItBecomesADaemon(t *testing.T) {
	dir := harness.Dir(t)
	config := "pid nginx.pid; worker_processes 3; events {} http { access_log off;"
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		config += kind + "_temp_path temp;"
	}
	config += fmt.Sprintf("limit_req_zone $uri zone=z:8m rate=1r/s; server { listen unix:%s/socket; return 200; } }", dir)
	if err := os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config), 0o644); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(dir, "nginx.census")
	recorder := harness.Start(t, harness.Unprivileged(harness.Command(t, "run", "--wait-all", "--interval", "100ms", "-o", file,
		testenv.Program(t, "/usr/sbin/nginx"), "-p", dir, "-c", "nginx.conf", "-e", "error.log")))
	var master int
	harness.Eventually(t, "nginx has written its pid", func() bool {
		text, _ := os.ReadFile(filepath.Join(dir, "nginx.pid"))
		master, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return master != 0
	})
	// The daemon has left the process group that the harness kills.
	stopped := false
	stop := func() {
		if !stopped {
			stopped = syscall.Kill(master, syscall.SIGTERM) == nil
		}
	}
	t.Cleanup(stop)

	var processes harness.Rows
	harness.Eventually(t, "the recording has all workers", func() bool {
		harness.WaitForDump(t, file)
		processes = harness.Table(t, file, "processes", "--at", "last")
		return len(processes.Where("type", "worker")) == 3 && len(processes.Where("pss", nil)) == 0
	})
	var private int64
	for _, row := range processes {
		private += sumKiB(fmt.Sprintf("/proc/%d/smaps_rollup", row.Int("pid")), "Pss_Anon|Pss_Shmem") + sumKiB(fmt.Sprintf("/proc/%d/status", row.Int("pid")), "VmPTE")
	}
	harness.Near(t, "the footprint", processes.Sum("footprint"), private, 2)
	processes.Where("pid", master).Where("type", "master").One(t)

	stop()
	if result := recorder.Wait(); result.Code() != 0 {
		t.Errorf("run ended with %v", result)
	}
	harness.Says(t, recorder.Errors(), "nginx worker ×3")
	harness.CheckSums(t, file)
}

// The truth is what the kernel frees when the browser is killed. Other programs
// move that figure too, so one of a few attempts must agree.
func TestChromiumIsCountedWhole(t *testing.T) {
	testenv.Root(t)
	var footprint, freed int64
	for attempt := 0; attempt < 4 && (attempt == 0 || max(footprint-freed, freed-footprint) > freed/20); attempt++ {
		footprint, freed = measureAndKillChromium(t)
	}
	harness.Near(t, "the footprint", footprint, freed, 5)
}

func measureAndKillChromium(t *testing.T) (footprint, freed int64) {
	dir, file := diskDir(t), newFile(t)
	// The shell stays, and with it the recorder, when the browser is gone.
	command := exec.Command(testenv.Program(t, "unshare"), "--net", harness.Binary(t), "run", "-o", file, "sh", "-c", `"$@" & read -r line`, "sh",
		testenv.Program(t, "chromium"), "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir="+dir, "--remote-debugging-port=0", "data:text/html,<p>census")
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir}
	recorder := harness.Start(t, command)
	waitForRecorder(t, recorder)

	var processes harness.Rows
	dump := func() {
		harness.Decode(t, harness.Memcensus(t, "ctl", "--recorder", recorder.PID(), "dump", "--format", "json").Stdout, &processes)
	}
	harness.Eventually(t, "the browser has settled", func() bool {
		before := processes.Sum("footprint")
		harness.WaitForDump(t, file)
		dump()
		return len(processes.Where("type", "renderer")) > 0 && processes.Sum("footprint") < before+before/100
	})

	// Every process of the browser names its profile, also the crash handlers that left its tree.
	var browser []int
	commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range commands {
		if line, _ := os.ReadFile(path); strings.Contains(string(line), dir) && strings.HasPrefix(string(line), "/usr/lib/chromium/") {
			browser = append(browser, number(t, filepath.Base(filepath.Dir(path))))
		}
	}
	for _, pid := range browser {
		_ = syscall.Kill(pid, syscall.SIGSTOP)
	}
	dump()
	for _, pid := range browser {
		if len(processes.Where("pid", pid)) != 1 {
			t.Errorf("pid %d of the browser is not among %v", pid, processes)
		}
	}
	if len(browser) < 5 || !slices.ContainsFunc(processes, func(r harness.Row) bool { return strings.Contains(r.Text("process"), "crashpad") }) {
		t.Errorf("the browser has only %v", processes)
	}

	inUse := func() int64 { return sumKiB("/proc/meminfo", "AnonPages|Shmem|PageTables") }
	before := inUse()
	for _, pid := range browser {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	harness.Eventually(t, "the browser is gone", func() bool {
		return !slices.ContainsFunc(browser, func(pid int) bool {
			stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			return len(stat) > 0 && (!strings.Contains(string(stat), "(zombie)") || !strings.Contains(string(stat), "Threads:\t1\n"))
		})
	})
	freed = before - inUse()
	recorder.Finish()
	harness.CheckSums(t, file)
	t.Logf("footprint %d KiB, freed %d KiB", processes.Sum("footprint")>>10, freed>>10)
	return processes.Sum("footprint"), freed
}
