package jvm

import (
	"os/exec"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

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
				if java.Say("alive"); java.Line() != "alive" {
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
