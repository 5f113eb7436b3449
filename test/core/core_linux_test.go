package core

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/format/mapped"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/allocator"
	"github.com/memcensus/memcensus/internal/source/allocator/glibc"
	"github.com/memcensus/memcensus/internal/source/runtime/golang"
	"github.com/memcensus/memcensus/internal/source/sourcetest"
	"github.com/memcensus/memcensus/internal/target/core"
	"github.com/memcensus/memcensus/internal/testenv"
)

const (
	// held is what each subject allocates on purpose.
	held = 40 << 20
	// slack is for the allocator's headers, and for what the subject's libraries allocate.
	slack = 512 << 10
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// dump runs a program until it has printed its own count of live bytes, and then has a core made.
func dump(t *testing.T, program string, byKernel bool) (process *core.Process, counted int64) {
	t.Helper()
	dir, script := t.TempDir(), `exec "$0"`
	if byKernel {
		pattern, _ := os.ReadFile("/proc/sys/kernel/core_pattern")
		if strings.TrimSpace(string(pattern)) != "core" || exec.Command("sh", "-c", "ulimit -c unlimited").Run() != nil {
			t.Skip("this kernel is not set to write a core into a program's folder")
		}
		script = "ulimit -c unlimited; " + script
	}
	command := exec.Command("/bin/sh", "-c", script, program)
	command.Env, command.Dir = []string{"GOTRACEBACK=crash"}, dir
	input, err := command.StdinPipe()
	check(t, err)
	output, err := command.StdoutPipe()
	check(t, err)
	check(t, command.Start())
	t.Cleanup(func() { _, _ = input.Close(), command.Wait() })
	_, err = fmt.Fscan(output, &counted)
	check(t, err)

	if byKernel {
		check(t, command.Process.Signal(syscall.SIGABRT))
		_ = command.Wait() // it fails
	} else {
		gcore := exec.Command(testenv.Program(t, "gcore"), "-o", filepath.Join(dir, "core"), strconv.Itoa(command.Process.Pid))
		gcore.Env = []string{"PATH=" + os.Getenv("PATH")}
		if text, err := gcore.CombinedOutput(); err != nil {
			t.Fatalf("gcore: %v\n%s", err, text)
		}
	}
	paths, _ := filepath.Glob(filepath.Join(dir, "core*"))
	if len(paths) != 1 {
		t.Fatalf("the cores are %q", paths)
	}
	file, err := os.Open(paths[0])
	check(t, err)
	t.Cleanup(func() { _ = file.Close() })
	info, err := file.Stat()
	check(t, err)
	process, err = core.Read(file, info.Size(), "/")
	check(t, err)

	executable, err := process.Executable()
	got := process.Info()
	if got.PID != command.Process.Pid || got.Name != filepath.Base(program) || executable.Path != program || process.ThreadCount == 0 {
		t.Errorf("the core is of %+v, with %d threads and the executable %+v (%v)", got, process.ThreadCount, executable, err)
	}
	return process, counted
}

func checkLiveBytes(t *testing.T, s source.Source, program, path string) {
	for maker, byKernel := range map[string]bool{"gcore": false, "kernel": true} {
		t.Run(maker, func(t *testing.T) {
			process, counted := dump(t, program, byKernel)
			maps, err := process.Mappings()
			check(t, err)
			mapped.Categorize(maps)
			instance, isOpen := s.Open(process)
			if !isOpen {
				t.Fatal("the source does not take the process")
			}
			defer instance.Close()
			sample := &model.ProcessSample{Maps: maps}
			sample.ThreadCount = model.Known(int64(process.ThreadCount))
			result := instance.Collect(t.Context(), source.Subject{Proc: process.Info(), Sample: sample},
				source.Request{Detail: model.Detailed, Explicit: true})

			var got int64
			for _, node := range result.Nodes {
				if node.Path == path {
					got = node.Size.OrZero()
				}
			}
			t.Logf("%s has %d bytes, and the program counted %d", path, got, counted)
			if got < held || got > held+slack || max(got-counted, counted-got) > slack/16 {
				t.Errorf("want %d bytes and a little, got %+v", held, result.Report)
			}
		})
	}
}

func TestGlibcsHeapIsWalkedInACore(t *testing.T) {
	testenv.Long(t, "it makes cores")
	program := testenv.CompileC(t, t.TempDir(), "testdata/blocks.c")
	checkLiveBytes(t, allocator.New(sourcetest.NewHost(), glibc.Allocator{}), program, model.MallocLive)
}

func TestGosHeapIsReadInACore(t *testing.T) {
	testenv.Long(t, "it builds a program, and makes cores")
	program := filepath.Join(t.TempDir(), "objects")
	if output, err := exec.Command("go", "build", "-o", program, "./testdata/objects").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	checkLiveBytes(t, golang.New(sourcetest.NewHost()), program, "go/heap")
}
