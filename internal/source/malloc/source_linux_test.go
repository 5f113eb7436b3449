//go:build amd64

package malloc

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
	"github.com/memcensus/memcensus/internal/source/sourcetest"
	"github.com/memcensus/memcensus/internal/testenv"
)

func TestBadOptionsNameTheFix(t *testing.T) {
	for words, options := range map[string]source.HeapOptions{
		"give 0":          {Interval: model.Known(-1)},
		"64 KiB to 1 GiB": {BufferSize: 100},
		"no such file":    {ShimPath: filepath.Join(t.TempDir(), "absent.so")},
		"make -C":         {ShimPath: "/bin/sh"},
	} {
		if _, err := New(sourcetest.NewHost(), options); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%+v: got %v, want an error that says %q", options, err, words)
		}
	}
}

func TestEnvironKeepsOtherPreloadsButNotAnOuterShim(t *testing.T) {
	s, err := New(sourcetest.NewHost(), source.HeapOptions{ShimPath: testenv.Repo("agents", "malloc", "prebuilt", "malloc-amd64.so")})
	if err != nil {
		t.Fatal(err)
	}
	env := (&sourcetest.Driver{Source: s}).Environ([]string{"A=b", "MEMCENSUS_HEAP=outer", "LD_PRELOAD=/x/" + shimPrefix + "0.so libjemalloc.so.2"})
	if len(env) != 4 || !slices.Equal(env[:2], []string{"A=b", "LD_PRELOAD=" + s.shim.Path + ":libjemalloc.so.2"}) {
		t.Errorf("got %q", env)
	}
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(s.listener.path); err == nil {
		t.Error("the socket was left behind")
	}
}

func TestOnlyASealedArenaOfTheAgreedSizeIsMapped(t *testing.T) {
	const agreed = wire.HeaderBytes + 2048*wire.SlotBytes
	for name, c := range map[string]struct {
		size     int
		seals    int
		isMapped bool
	}{
		"as agreed":      {agreed, unix.F_SEAL_SHRINK, true},
		"smaller":        {wire.HeaderBytes + 1024*wire.SlotBytes, unix.F_SEAL_SHRINK, true},
		"larger":         {wire.HeaderBytes + 4096*wire.SlotBytes, unix.F_SEAL_SHRINK, false},
		"an odd size":    {agreed - wire.SlotBytes, unix.F_SEAL_SHRINK, false},
		"able to shrink": {agreed, unix.F_SEAL_GROW, false},
	} {
		file, err := unix.MemfdCreate("arena", unix.MFD_ALLOW_SEALING)
		err = errors.Join(err, unix.Ftruncate(file, int64(c.size)))
		if _, sealErr := unix.FcntlInt(uintptr(file), unix.F_ADD_SEALS, c.seals); err != nil || sealErr != nil {
			t.Fatal(err, sealErr)
		}
		if memory, err := (&listener{arenaBytes: agreed}).mapArena([]int{file}); (memory != nil) != c.isMapped {
			t.Errorf("%s: got %d bytes and %v", name, len(memory), err)
		}
		_ = unix.Close(file)
	}
}

func TestWhyAProcessHasNoShimIsKeptUntilItsInstanceIsClosed(t *testing.T) {
	s, err := New(sourcetest.NewHost(), source.HeapOptions{})
	if err != nil {
		t.Fatal(err)
	}
	driver := sourcetest.Driver{Source: s}
	defer driver.Close()
	driver.Environ(nil)
	// The child gets none of that environment.
	child := exec.Command("sleep", "600")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = child.Process.Kill(), child.Wait() }()
	var proc model.ProcessInfo
	for stat := (procfs.Stat{}); stat.State != 'S' || stat.Name != "sleep"; runtime.Gosched() {
		stat, _ = procfs.ReadStat(child.Process.Pid)
		proc.Image = stat.Image(child.Process.Pid)
	}

	result := driver.Collect(t.Context(), source.Subject{Proc: proc, Sample: &model.ProcessSample{}}, source.Request{})
	if len(result.Problems) != 1 || result.Problems[0].Text != reasonScrubbed {
		t.Errorf("a dump says %+v", result.Problems)
	}
	if change := s.SetTracking(t.Context(), 0, true); change.Outcome != source.Failed || !strings.Contains(change.Reason, reasonScrubbed) {
		t.Errorf("tracking gives %+v", change)
	}
	s.Exited(proc)
	if final := s.Ended(); len(final) != 1 || !slices.Equal(final[0].Problems, result.Problems) {
		t.Errorf("its end says %+v", final)
	}
	driver.Instance(proc).Close()
	if change := s.SetTracking(t.Context(), 0, true); change.Outcome != source.Unchanged {
		t.Errorf("afterwards tracking gives %+v", change)
	}
}

func TestAProcessThatWasOnlyGlimpsedIsNotSaidToLackTheShim(t *testing.T) {
	s := &Source{isLaunching: true}
	glimpsed := model.ProcessInfo{ID: 2, Image: model.Image{PID: 1 << 30}}
	if problems := s.explainDeparted(glimpsed); len(problems) > 0 {
		t.Errorf("got %v", problems)
	}
	glimpsed.Name = "unheard"
	if problems := s.explainDeparted(glimpsed); len(problems) != 1 {
		t.Errorf("a program that never reported gets %v", problems)
	}
}
