package live

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/testenv"
)

// third is the size of each part of the subject's mapping.
var third = 1024 * target.PageSize

// subject is the forked child of testdata/subject.c.
type subject struct {
	*Process
	path    string
	address uint64
	input   io.WriteCloser
	memory  target.Memory
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T) *subject {
	t.Helper()
	s := &subject{path: testenv.CompileC(t, t.TempDir(), "testdata/subject.c", "-rdynamic")}
	command := exec.Command(s.path)
	s.input = must(command.StdinPipe())
	output := must(command.StdoutPipe())
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = s.input.Close(), command.Wait() })
	var pid int
	must(fmt.Fscan(output, &pid, &s.address))
	s.Process = New(must(procfs.Identify(pid)))
	s.await(t, func(stat procfs.Stat) bool { return stat.State == 'S' })
	s.memory = must(s.OpenMemory())
	t.Cleanup(s.memory.Close)
	return s
}

func (s *subject) await(t *testing.T, holds func(procfs.Stat) bool) {
	t.Helper()
	for began := time.Now(); !holds(procfs.StatOf(s.info.PID)); time.Sleep(time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatalf("the subject stays at %+v", procfs.StatOf(s.info.PID))
		}
	}
}

// counters returns the kernel's counters that a careless read would change.
func (s *subject) counters() string {
	rollup := procfs.ParseRollup(procfs.Text(s.info.PID, "smaps_rollup"))
	return fmt.Sprintf("RSS %d, Shared_Dirty %d, page tables %s, faults %d", rollup.RSS.OrZero(),
		target.MappingAt(must(procfs.ReadMapsWithSizes(s.info.PID)), s.address).SharedDirty,
		procfs.ReadAttributes(s.info.PID)["VmPTE"], procfs.StatOf(s.info.PID).FaultCount)
}

func TestReadingLeavesAForkedProcessAsItWas(t *testing.T) {
	s := start(t)
	before := s.counters()

	want := slices.Concat(bytes.Repeat([]byte("s"), int(third)), bytes.Repeat([]byte("p"), int(third)), make([]byte, third))
	got := bytes.Repeat([]byte("?"), len(want))
	if _, err := s.memory.ReadAt(got, int64(s.address)); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the mapping reads wrong, with the error %v", err)
	}
	runs := must(target.Runs(s.memory, s.address, 3*third))
	if !slices.Equal(runs, []target.Run{
		{Start: s.address, Size: third, State: target.Shared},
		{Start: s.address + third, Size: third, State: target.Private},
		{Start: s.address + 2*third, Size: third, State: target.Absent},
	}) {
		t.Fatalf("the runs are %+v", runs)
	}
	for i, run := range runs[:2] {
		err := s.memory.ReadResident(got[:third], run.Start, run.State)
		if err != nil || !bytes.Equal(got[:third], want[uint64(i)*third:][:third]) {
			t.Errorf("%+v reads wrong, with the error %v", run, err)
		}
	}
	if got := target.Resident(s.memory, s.address+1, 3*third-1); got != model.Known(int64(2*third-1)) {
		t.Errorf("%v bytes are resident", got)
	}
	for _, m := range must(s.Mappings()) {
		if _, err := s.memory.ReadAt(make([]byte, m.Size), int64(m.Start)); err != nil && m.Path == s.path {
			t.Errorf("the program's own %+v: %v", m, err)
		}
	}
	if after := s.counters(); after != before {
		t.Errorf("reading changed %s to %s", before, after)
	}

	// A plain read of the same constants does show in those counters.
	raw := must(target.OpenWritable(s))
	defer raw.Close()
	must(raw.ReadAt(got[:1], int64(s.constant(t))))
	if s.counters() == before {
		t.Errorf("%s do not notice a fault", before)
	}
}

// constant returns the address of a 42 that the subject has never read.
func (s *subject) constant(t *testing.T) uint64 {
	t.Helper()
	program := must(target.OpenProgram(s))
	defer program.Close()
	address, found := program.Lookup("constants")
	if _, foundImport := program.Lookup("fork"); !found || foundImport {
		t.Fatalf("found the variable: %v; found a function that it only calls: %v", found, foundImport)
	}
	return address + 4<<20
}

func TestAConstantComesFromItsFileAndFromNoOther(t *testing.T) {
	s := start(t)
	address := s.constant(t)
	if err := errors.Join(os.Remove(s.path), os.WriteFile(s.path, make([]byte, 16<<20), 0o600)); err != nil {
		t.Fatal(err)
	}
	readers := []io.ReaderAt{s.memory}
	for path, first := range target.Modules(must(s.Mappings())) {
		if path == s.path {
			module := must(target.OpenModule(s, first))
			defer module.Close()
			readers = append(readers, module)
		}
	}
	for _, reader := range readers {
		value := []byte{0}
		if _, err := reader.ReadAt(value, int64(address)); value[0] != 42 || err != nil || len(readers) != 2 {
			t.Errorf("%T, one of %d, read %d with the error %v", reader, len(readers), value[0], err)
		}
	}
	if got := target.Resident(s.memory, address, 1); got != model.Known(0) {
		t.Errorf("%v bytes of it are resident", got)
	}
	for _, unmapped := range []int64{0, -1, 1 << 56} {
		if _, err := s.memory.ReadAt(make([]byte, 1), unmapped); !errors.Is(err, target.ErrUnmapped) {
			t.Errorf("a read at %#x gave %v", unmapped, err)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestReadsFailOnceTheProgramIsGone(t *testing.T) {
	for _, how := range []string{"exec", "exit"} {
		s := start(t)
		readable := s.address + third
		if how == "exec" {
			must(s.input.Write([]byte("e")))
			s.await(t, func(stat procfs.Stat) bool { return stat.Name == "cat" && stat.State == 'S' })
			readable = procfs.StatOf(s.info.PID).StartStack // of the next program, which has the same pid
		} else {
			_ = s.input.Close()
			s.await(t, func(stat procfs.Stat) bool { return stat.State == 0 })
		}
		word := make([]byte, 8)
		for call, err := range map[string]error{
			"ReadAt":         errorOf(s.memory.ReadAt(word, int64(readable))),
			"ReadResident":   s.memory.ReadResident(word, readable, target.Private),
			"PageStates":     s.memory.PageStates(readable, make([]target.PageState, 1)),
			"OpenMemory":     errorOf(s.OpenMemory()),
			"OpenWritable":   errorOf(s.OpenWritable()),
			"Mappings":       errorOf(s.Mappings()),
			"Open":           errorOf(s.Open(s.path)),
			"Executable":     errorOf(s.Executable()),
			"OpenExecutable": errorOf(s.OpenExecutable()),
		} {
			if !errors.Is(err, target.ErrExited) {
				t.Errorf("after an %s, %s gave %v", how, call, err)
			}
		}
		if got := target.Resident(s.memory, readable, 1); got.IsKnown() {
			t.Errorf("after an %s, %v bytes are resident", how, got)
		}
	}
}

func TestAProcessIsReadAfterItsMainThreadHasLeft(t *testing.T) {
	s := start(t)
	must(s.input.Write([]byte("t")))
	s.await(t, func(stat procfs.Stat) bool { return stat.State == 'Z' })
	memory, letter := must(s.OpenMemory()), []byte{0}
	defer memory.Close()
	if _, err := memory.ReadAt(letter, int64(s.address)); letter[0] != 's' || must(s.Executable()).Path != s.path {
		t.Errorf("read %q with the error %v", letter, err)
	}
}

func TestAnExecutableIsExaminedOnceUntilItChanges(t *testing.T) {
	s := start(t)
	var cache target.Cache[int]
	examined := 0
	get := func() int { return must(cache.Get(s, func(io.ReaderAt) int { examined++; return examined })) }
	first, second := get(), get()
	time.Sleep(20 * time.Millisecond) // a tick of the file system's clock
	if err := os.Link(s.path, filepath.Join(filepath.Dir(s.path), "link")); err != nil {
		t.Fatal(err)
	}
	if third := get(); first != 1 || second != 1 || third != 2 {
		t.Errorf("got %d, %d and %d", first, second, third)
	}
}
