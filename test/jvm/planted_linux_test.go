package jvm

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestWhatIsPlantedInAJVMsTmpIsNotFollowed(t *testing.T) {
	testenv.Root(t)
	const script = `mount -t tmpfs tmp /tmp && cp -r . /tmp/app && cd /tmp/app && exec setpriv --reuid 65534 --regid 65534 --clear-groups "$@"`
	container := []string{testenv.Program(t, "unshare"), "--mount", "sh", "-c", script, "sh"}
	if result := harness.Try(t, command(t, append(slices.Clone(container), "true")...)); result.Code() != 0 {
		testenv.Unavailable(t, "needs namespaces: %s", result.Stderr)
	}
	s := start(t, command(t, slices.Concat(container, defaultJDK(t).java())...))
	s.do("leak 20", "gc")

	tmp, secret := "/proc/"+s.pid+"/root/tmp/", filepath.Join(t.TempDir(), "secret")
	counters, _ := filepath.Glob(tmp + "hsperfdata_*/" + s.pid)
	if len(counters) != 1 {
		t.Fatalf("its counters are in %v", counters)
	}
	trigger, socket := tmp+".attach_pid"+s.pid, tmp+".java_pid"+s.pid
	must(t, errors.Join(os.WriteFile(secret, []byte("root's"), 0o600), os.Remove(counters[0]),
		syscall.Mkfifo(counters[0], 0o666), syscall.Mkfifo(counters[0]+" (deleted)", 0o666),
		os.Symlink(secret, trigger), syscall.Mkfifo(socket, 0o666)))
	for _, path := range []string{trigger, socket} {
		must(t, os.Lchown(path, harness.Nobody, harness.Nobody))
	}

	r := record(t, s.pid)
	checkDump(t, r)
	r.stop()
	harness.Near(t, "the heap", harness.Table(t, r.file, "ledger", "--at", "last").Under("java/heap").Sum("bytes"), 22*mib, 20)
	var status syscall.Stat_t
	text, err := os.ReadFile(secret)
	must(t, errors.Join(err, syscall.Stat(secret, &status)))
	if string(text) != "root's" || status.Uid != 0 {
		t.Errorf("root's file holds %q, and belongs to user %d", text, status.Uid)
	}
}
