package gpu

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/sourcetest"
)

// fake is a machine made of ordinary files, with nothing else on its PATH.
type fake struct {
	*testing.T
	root       string
	generation uint64
}

func newFake(t *testing.T, devices ...string) *fake {
	f := &fake{T: t, root: t.TempDir()}
	t.Setenv("PATH", f.root+"/bin")
	for _, device := range devices {
		f.write(device, "")
	}
	f.link("/proc/self/ns/pid", "pid:[4026531836]")
	return f
}

func (f *fake) write(path, text string) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(f.root+path), 0o700), os.WriteFile(f.root+path, []byte(text), 0o700)); err != nil {
		f.Fatal(err)
	}
}

func (f *fake) link(path, target string) {
	_ = os.Remove(f.root + path)
	if err := errors.Join(os.MkdirAll(filepath.Dir(f.root+path), 0o700), os.Symlink(target, f.root+path)); err != nil {
		f.Fatal(err)
	}
}

func (f *fake) open(pid, fd int, target, info string) {
	f.link(fmt.Sprintf("/proc/%d/fd/%d", pid, fd), target)
	f.write(fmt.Sprintf("/proc/%d/fdinfo/%d", pid, fd), info)
}

// installSMI makes an nvidia-smi that notes each run, and then runs script.
func (f *fake) installSMI(script string) {
	f.write("/bin/nvidia-smi", "#!/bin/sh\nPATH=/usr/bin:/bin\nprintf . >>'"+f.root+"/runs'\n"+script+"\n")
}

func (f *fake) runs() int {
	dots, _ := os.ReadFile(f.root + "/runs")
	return len(dots)
}

func (f *fake) source() *sourcetest.Driver {
	s := &sourcetest.Driver{Source: newSource(sourcetest.NewHost(), probeMachine(f.root))}
	f.Cleanup(func() { _ = s.Close() })
	return s
}

func (f *fake) dump(ctx context.Context, s *sourcetest.Driver, explicit bool, pids ...int) *model.Dump {
	f.generation++
	var dump model.Dump
	for _, pid := range pids {
		proc := model.ProcessInfo{ID: model.ProcessID(pid), Image: model.Image{PID: pid}}
		result := s.Collect(ctx, source.Subject{Proc: proc, Activity: f.generation}, source.Request{Generation: f.generation, Explicit: explicit})
		dump.Processes = append(dump.Processes, model.ProcessSample{Proc: proc.ID, Report: result.Report})
	}
	return &dump
}

func dmaBufInfo(inode int, size int64, exporter string) string {
	return fmt.Sprintf("pos:\t0\nflags:\t02000002\nmnt_id:\t14\nino:\t%d\nsize:\t%d\ncount:\t2\nexp_name:\t%s\n", inode, size, exporter)
}

func TestEachBufferCountsOnce(t *testing.T) {
	f := newFake(t, "/dev/dri/renderD128")
	// 1 has one client open twice, and has forked 2. It has sent 3 its shared buffer.
	f.open(1, 3, "/dev/dri/renderD128", xeClient)
	f.open(1, 4, "/dev/dri/renderD128", xeClient)
	f.open(2, 3, "/dev/dri/renderD128", xeClient)
	f.open(1, 5, "/dmabuf:", dmaBufInfo(90, 32*mib, "drm"))
	f.open(3, 7, "/dmabuf:frame", dmaBufInfo(90, 32*mib, "drm"))
	f.open(3, 8, "/dmabuf:frame", dmaBufInfo(90, 32*mib, "drm"))
	f.open(3, 9, "/dmabuf:", dmaBufInfo(91, 500*mib, "udmabuf"))
	f.open(4, 3, "/dev/dri/card1", oldAMDClient)
	f.open(5, 3, "/var/log/drm", xeClient)
	f.open(5, 4, "/dmabuf:only a file", preamble)

	census := footprint.Measure(f.dump(t.Context(), f.source(), true, 1, 2, 3, 4, 5))
	const client = 200*mib + 4096 - 32*mib
	for i, want := range []model.Amount{known(client/2 + 16*mib), known(client / 2), known(16 * mib), known(66 * mib), {}} {
		if got := census.Shares[i].Device; got != want {
			t.Errorf("process %d has %v, want %v", i+1, got, want)
		}
	}
	if want := known(200*mib + 4096 + 66*mib); census.Devices.Total != want || census.Total != 0 {
		t.Errorf("the devices hold %v and the footprint is %d; want %v and 0", census.Devices.Total, census.Total, want)
	}
}

func TestNvidiaSMIRunsOnceForAllAndOnlyWhenNeeded(t *testing.T) {
	f := newFake(t, "/dev/nvidiactl")
	f.installSMI("cat <<END\n" + smiReport + "END")
	f.open(7, 3, "/dev/null", preamble)
	f.open(41, 3, "/dev/nvidia0", preamble)
	f.open(42, 3, "/dev/dri/card0", "drm-driver: nvidia-drm\n")
	s := f.source()

	f.dump(t.Context(), s, true, 7)
	if f.runs() != 0 {
		t.Error("it ran for a process that uses no GPU")
	}
	devices := footprint.Measure(f.dump(t.Context(), s, true, 7, 41, 42)).Devices
	if devices.Total != known(2148*mib) || !devices.LowerBound || f.runs() != 1 {
		t.Errorf("%d runs gave %+v; want one, and at least 2148 MiB", f.runs(), devices)
	}
	s.Source.(*Source).smi.backoff.PauseFor(time.Hour)
	for range 20 {
		devices = footprint.Measure(f.dump(t.Context(), s, false, 7, 41, 42)).Devices
	}
	if devices.Total != known(2148*mib) || f.runs() != 1 {
		t.Errorf("after scheduled dumps, %d runs gave %+v", f.runs(), devices)
	}
	f.dump(t.Context(), s, true, 41, 42)
	if f.runs() != 2 {
		t.Errorf("a dump that was asked for left it at %d runs", f.runs())
	}
}

func TestWhatNvidiaSMICannotSayIsUnknownWithTheReason(t *testing.T) {
	for _, c := range []struct{ script, namespace, want string }{
		{"", "", "nvidia-smi is not on the PATH"},
		{"echo Driver/library version mismatch; exit 18", "", "nvidia-smi failed: Driver/library version mismatch"},
		{"exit 9", "", "exit status 9"},
		{"exec yes", "", "limit of 4 MiB"},
		{"exec sleep 100", "", "has not answered yet"},
		{"cat <<END\n" + smiReport + "END", "pid:[4026532999]", "in a container"},
	} {
		t.Run(c.want, func(t *testing.T) {
			f := newFake(t, "/dev/nvidiactl")
			f.open(7, 3, "/dev/nvidiactl", preamble)
			if c.script != "" {
				f.installSMI(c.script)
			}
			if c.namespace != "" {
				f.link("/proc/self/ns/pid", c.namespace)
			}
			dump := f.dump(t.Context(), f.source(), !strings.Contains(c.script, "sleep"), 7)
			if problems := dump.Processes[0].Problems; len(problems) != 1 || !strings.Contains(problems[0].Text, c.want) {
				t.Errorf("the problems are %+v", problems)
			}
			if total := footprint.Measure(dump).Devices.Total; total.IsKnown() {
				t.Errorf("the total is %v", total)
			}
		})
	}
}

func TestTheStableQueryStandsInForTheReport(t *testing.T) {
	f := newFake(t)
	f.installSMI(`case $1 in --query-compute-apps=*) echo "7, 640, 00000000:01:00.0";; *) echo a new format;; esac`)
	if total := footprint.Measure(f.dump(t.Context(), f.source(), true, 7, 8)).Devices.Total; total != known(640*mib) {
		t.Errorf("the total is %v", total)
	}
}

func TestDescriptorsAreNotReadOnAMachineWithoutDevices(t *testing.T) {
	f := newFake(t)
	for fd := range 3 {
		f.open(1, fd, "/dev/dri/renderD"+strconv.Itoa(128+fd), xeClient)
	}
	if rows := f.dump(t.Context(), f.source(), true, 1).Processes[0].Devices; len(rows) != 0 {
		t.Errorf("got %+v", rows)
	}
}
