package jvm

import (
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestAHeapDumpFitsTheRoomThatItAsksFor(t *testing.T) {
	dir := t.TempDir()
	harness.Run(t, exec.Command(defaultJDK(t).tool("javac"), "--release", "17", "-d", dir, "testdata/Shapes.java"))
	eachJDK(t, func(t *testing.T, j jdk) {
		for _, c := range []struct {
			collector, shape string
			resource         int
		}{
			{"G1", "hashed", unix.RLIMIT_DATA}, {"Serial", "hashed", unix.RLIMIT_DATA}, {"Serial", "hashed", unix.RLIMIT_AS},
			{"Parallel", "map", unix.RLIMIT_DATA}, {"Z", "list", unix.RLIMIT_DATA},
		} {
			t.Run(c.collector+"/"+c.shape, func(t *testing.T) {
				java := start(t, command(t, j.tool("java"), "-Xmx400m", "-XX:+Use"+c.collector+"GC", "-XX:ErrorFile="+dir+"/crash", "-cp", dir, "Shapes", c.shape, "100"))
				pid, _ := strconv.Atoi(java.pid)
				harness.DumpWithLeastRoom(t, pid, c.resource)
				java.Say("alive")
				if java.Line() != "alive" {
					t.Error("it answers something else")
				}
			})
		}
	})
}

func TestAJVMWithNoRoomForAThreadIsNotEntered(t *testing.T) {
	// Without a compiler it allocates nothing while it waits.
	java := start(t, harness.Unprivileged(command(t, defaultJDK(t).java("-Xint")...)))
	harness.ExpectNoEntryAtLimits(t, java.Process.Pid)
	if result := java.Finish(); result.Code() != 0 {
		t.Errorf("it ended with %+v", result)
	}
}

func TestWhatOurHeapDumpLeavesIsInNoRow(t *testing.T) {
	j, dir := defaultJDK(t), harness.Dir(t)
	harness.Run(t, exec.Command(j.tool("javac"), "--release", "17", "-d", dir, "testdata/Shapes.java"))
	file := filepath.Join(dir, "x.census")
	java := start(t, command(t, harness.Binary(t), "run", "-q", "-o", file, "--", j.tool("java"), "-Xmx400m", "-XX:+UseSerialGC", "-cp", dir, "Shapes", "hashed", "100"))
	ledger := func() harness.Rows {
		dump := strings.Fields(harness.Memcensus(t, "ctl", "--recorder", java.PID(), "dump").Stdout)[1]
		return harness.Table(t, file, "ledger", "--at", dump)
	}
	pid, _ := strconv.Atoi(java.pid)
	before, resident := ledger(), harness.Usage(t, pid, "RssAnon")
	harness.Memcensus(t, "ctl", "--recorder", java.PID(), "heap-dump")
	after := ledger()
	const slack = 16 * harness.MiB
	if grown := harness.Usage(t, pid, "RssAnon") - resident; grown < 2*slack {
		testenv.Unavailable(t, "this JVM keeps too little of a dump")
	}
	if after.Sum("bytes") > before.Sum("bytes")+slack || after.Under("malloc").Sum("bytes") > before.Under("malloc").Sum("bytes")+slack {
		t.Errorf("the ledger was %v, and is %v", before, after)
	}
}
