package live

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestTargetsByNameAndForTheWholeMachine(t *testing.T) {
	// The shell's arguments have the name too, and must not make it match.
	command, dir := isolated(t, `mkfifo idle ready; exec 3<>idle 4<>ready
		cp "$hardcase" a-name-longer-than-comm
		./a-name-longer-than-comm lazy_free <&3 >&4 & read -r pid <&4
		"$hardcase" plain <&3 >&4 & read -r pid <&4
		"$mc" snap -o named --name 'longer-than-comm$'
		"$mc" snap -o all --all`, "--pid", "--fork", "--kill-child", "--mount-proc")
	harness.Run(t, command)

	named := harness.Table(t, filepath.Join(dir, "named"), "processes")
	if len(named.Where("process", "a-name-longer-than-comm")) != 4 || len(named) != 4 {
		t.Errorf("--name gives %v", named)
	}
	all := harness.Table(t, filepath.Join(dir, "all"), "processes")
	if len(all) != 6 || len(all.Where("process", "memcensus")) != 0 {
		t.Errorf("--all gives %v", all)
	}
	harness.Near(t, "everything", all.Sum("footprint"), 2*size, 3)
}

func TestANewcomerByNameIsSeenBetweenDumps(t *testing.T) {
	command, dir := isolated(t, `mkfifo idle ready; exec 3<>idle 4<>ready
		"$hardcase" nothing <&3 >&4 & read -r pid <&4
		"$mc" record -q --interval 1h -o f --name '^hardcase$' & recorder=$!
		until "$mc" report f --table dumps 2>&1 | grep -q periodic; do sleep 0.02; done
		"$hardcase" plain <&3 >&4 & read -r pid <&4
		until "$mc" report f --table processes 2>&1 | grep -q ' 64.[0-9] MiB'; do sleep 0.02; done
		kill $recorder; wait $recorder`, "--pid", "--fork", "--kill-child", "--mount-proc")
	harness.Run(t, command)
	harness.Near(t, "the peak", harness.Summary(t, filepath.Join(dir, "f")).Int("peak_footprint"), size, 2)
}

// The machine's cgroups are left alone: a tmpfs with stored files is mounted over a
// hierarchy, in a mount namespace of the test's own.
func TestACgroupAsTarget(t *testing.T) {
	pid := ready(t, hardcase(t, "plain"))
	command, dir := isolated(t, `root=$(awk '$3 == "cgroup2" { print $2; exit }' /proc/mounts)
		[ -n "$root" ] || exit 77
		mount -t tmpfs none "$root"; mkdir -p "$root/app/inner"; cd "$root/app"
		: >cgroup.procs; echo `+pid+` >inner/cgroup.procs
		echo 104857600 >memory.current; echo 209715200 >memory.max; echo "oom_kill 2" >memory.events
		printf 'anon 67108864\nfile 31457280\nshmem 0\n' >memory.stat
		"$mc" snap -o "$OLDPWD/f" --cgroup "$root/app"`, "--mount")
	result := harness.Try(t, command)
	if result.Code() == 77 {
		testenv.Unavailable(t, "needs cgroup version 2 to be mounted")
	}
	harness.Says(t, result.Stdout+result.Stderr, "Its cgroup uses 100 MiB of 200 MiB: this footprint, 30.0 MiB of page cache")
	harness.Says(t, result.Stdout, "2 OOM kills")
	harness.Table(t, filepath.Join(dir, "f"), "processes").Where("pid", number(t, pid)).One(t)
}

func TestExecStartsANewProc(t *testing.T) {
	file := newFile(t)
	recorder := harness.Start(t, harness.Command(t, "run", "--interval", "50ms", "-o", file, "sh", "-c", "read -r line; exec "+harness.Workload(t, "hardcase.c")+" plain"))
	harness.WaitForDump(t, file)
	recorder.Say("")
	pid := number(t, recorder.Line())
	harness.WaitForDump(t, file)
	recorder.Finish()

	rows := harness.Table(t, file, "processes", "--at", "all").Where("pid", pid)
	before, after := rows.Where("process", "sh"), rows.Where("process", "hardcase")
	if len(before) == 0 || len(after) == 0 || before[0].Int("proc") == after[len(after)-1].Int("proc") {
		t.Errorf("the exec does not show in %v", rows)
	}
	if summary := harness.Summary(t, file); summary.Int("processes") != 1 || summary["complete"] != true {
		t.Errorf("the summary is %v", summary)
	}
	harness.Table(t, file, "events").Where("kind", "exec").Where("name", "hardcase").One(t)
}

func TestAReusedPidIsAnotherProcess(t *testing.T) {
	// ns_last_pid belongs to the test's own pid namespace.
	command, dir := isolated(t, `"$mc" run -q -o f sh -c 'for i in 1 2; do
		echo 499 >/proc/sys/kernel/ns_last_pid; sleep 30 & "$mc" ctl --recorder $PPID dump; kill $!; wait; sleep 0.05; done'`,
		"--pid", "--fork", "--kill-child", "--mount-proc")
	harness.Run(t, command)
	procs := map[int64]bool{}
	for _, row := range harness.Table(t, filepath.Join(dir, "f"), "processes", "--at", "all").Where("pid", 500) {
		procs[row.Int("proc")] = true
	}
	if exits := harness.Table(t, filepath.Join(dir, "f"), "events").Where("pid", 500).Where("kind", "exit"); len(procs) < 2 || len(exits) != 2 {
		t.Errorf("pid 500 has the procs %v and the exits %v", procs, exits)
	}
}

func TestOrphansAreFollowed(t *testing.T) {
	script := "exec 3<&0; (" + harness.Workload(t, "hardcase.c") + " plain <&3 &); exit 7"
	file := newFile(t)
	recorder := harness.Start(t, harness.Command(t, "run", "--wait-all", "--interval", "50ms", "-o", file, "sh", "-c", script))
	recorder.Line()
	harness.WaitForDump(t, file)
	if result := recorder.Finish(); result.Code() != 7 {
		t.Errorf("run ended with %v", result)
	}
	harness.Near(t, "the orphan", harness.Summary(t, file).Int("peak_footprint"), size, 2)

	// Without --wait-all the orphan is left running.
	recorder = harness.Start(t, harness.Command(t, "run", "-o", newFile(t), "sh", "-c", "sleep 600 & echo $!"))
	orphan := number(t, recorder.Line())
	if result := recorder.Wait(); result.Code() != 0 || syscall.Kill(orphan, 0) != nil {
		t.Errorf("run ended with %v, and the orphan is gone", result)
	}
}

func TestEveryProcessCatchesTheShortest(t *testing.T) {
	file := newFile(t)
	script := `i=0; while [ $i -lt 100 ]; do /bin/true; i=$((i+1)); done; ` + harness.Workload(t, "hardcase.c") + ` plain </dev/null`
	harness.Memcensus(t, "run", "--every-process", "--poll", "1h", "--interval", "1h", "-o", file, "sh", "-c", script)
	summary := harness.Summary(t, file)
	if summary.Int("processes") != 102 || len(harness.Table(t, file, "events").Where("kind", "exit").Where("process", "true")) != 100 {
		t.Errorf("the summary is %v", summary)
	}
	harness.Near(t, "the peak, at an exit", summary.Int("peak_footprint"), size, 2)
	harness.CheckSums(t, file)
}

func TestNothingIsTracedByDefault(t *testing.T) {
	status := harness.Memcensus(t, "run", "-o", newFile(t), "cat", "/proc/self/status").Stdout
	harness.Says(t, status, "TracerPid: 0 ")
}

func TestASmallChildOfALargeLauncherIsSmall(t *testing.T) {
	ballast := []byte(strings.Repeat("x", 300*mib))
	file := newFile(t)
	result := harness.Memcensus(t, "run", "-o", file, "sleep", "0.2")
	if peak := harness.Summary(t, file).Int("peak_footprint"); peak > mib || strings.Contains(result.Stderr, "unseen") {
		t.Errorf("a launcher of %d bytes shows in:\n%s", len(ballast), result.Stderr)
	}
}

func TestARecordingIsPrivateAndNamedAfterItsCommand(t *testing.T) {
	command := harness.Command(t, "run", "sleep", "0.1")
	command.Dir = t.TempDir()
	answer := harness.Run(t, command).Stderr
	files, _ := filepath.Glob(filepath.Join(command.Dir, "sleep-*.census"))
	if len(files) != 1 {
		t.Fatalf("found %v", files)
	}
	harness.Says(t, answer, "next: memcensus report "+filepath.Base(files[0]))
	if info, _ := os.Stat(files[0]); info.Mode() != 0o600 {
		t.Errorf("its mode is %v", info.Mode())
	}
}
