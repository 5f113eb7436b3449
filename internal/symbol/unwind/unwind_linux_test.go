package unwind

import (
	"debug/elf"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
)

// snapshot is what nested.c has written.
type snapshot struct {
	frame   Frame
	callers []uint64
	memory  map[uint64][]byte
	code    [][3]uint64 // start, size and index
}

func (s *snapshot) ReadAt(into []byte, address int64) (int, error) {
	for start, content := range s.memory {
		if offset := uint64(address) - start; offset < uint64(len(content)) {
			return copy(into, content[offset:]), nil
		}
	}
	return 0, io.EOF
}

func (s *snapshot) index(pc uint64) uint64 {
	for _, code := range s.code {
		if pc-code[0] < code[1] {
			return code[2]
		}
	}
	return 0
}

func takeSnapshot(t *testing.T, machine elf.Machine, flags ...string) *snapshot {
	dir := t.TempDir()
	compiler, command := "gcc", []string{filepath.Join(dir, "nested"), filepath.Join(dir, "memory")}
	flags = append(flags, "-o", command[0], "testdata/nested.c")
	if machine == elf.EM_AARCH64 && runtime.GOARCH != "arm64" {
		compiler = "aarch64-linux-gnu-gcc"
		command = append([]string{testenv.Program(t, "qemu-aarch64"), "-L", "/usr/aarch64-linux-gnu"}, command...)
	} else if machine == elf.EM_X86_64 && runtime.GOARCH != "amd64" {
		t.Skip("needs amd64")
	}
	if output, err := exec.Command(testenv.Program(t, compiler), flags...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	output, err := exec.Command(command[0], command[1:]...).Output()
	if err != nil {
		t.Fatal(err)
	}
	copied, _ := os.ReadFile(filepath.Join(dir, "memory"))
	s := &snapshot{memory: map[uint64][]byte{}}
	for line := range strings.Lines(string(output)) {
		var kind string
		var n [3]uint64
		switch _, _ = fmt.Sscan(line, &kind, &n[0], &n[1], &n[2]); kind {
		case "frame":
			s.frame = Frame{PC: n[0], SP: n[1], FP: n[2]}
		case "caller":
			s.callers = append(s.callers, n[0])
		case "code":
			s.code = append(s.code, n)
		case "memory":
			s.memory[n[0]], copied = copied[:n[1]], copied[n[1]:]
		}
	}
	return s
}

func TestWalkAgreesWithLibgcc(t *testing.T) {
	for machine, builds := range map[elf.Machine][]string{
		elf.EM_X86_64:  {"-O0", "-O2 -fexceptions"},
		elf.EM_AARCH64: {"-O0", "-O2 -mbranch-protection=standard"},
	} {
		for _, flags := range builds {
			t.Run(fmt.Sprint(machine, flags), func(t *testing.T) {
				s := takeSnapshot(t, machine, strings.Fields(flags)...)
				frames, isWhole := Process{machine, s, s.index}.Walk(s.frame)
				var callers []uint64
				for _, frame := range frames[1:] {
					callers = append(callers, frame.PC)
				}
				if !isWhole || len(callers) < 8 || !slices.Equal(callers, s.callers) {
					t.Errorf("got %x (whole: %t), want %x", callers, isWhole, s.callers)
				}
			})
		}
	}
}

func TestWalkStopsAtCodeWithoutTables(t *testing.T) {
	machine := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[runtime.GOARCH]
	s := takeSnapshot(t, machine, "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
	if frames, isWhole := (Process{machine, s, s.index}).Walk(s.frame); isWhole || len(frames) != 1 {
		t.Errorf("got %x (whole: %t)", frames, isWhole)
	}
}
