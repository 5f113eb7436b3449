package malloc

import (
	"bytes"
	"cmp"
	"debug/elf"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
	"github.com/memcensus/memcensus/internal/symbol/elffile"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// The shim makes the same checks for the programs that a process starts; see agents/malloc/src/loadable.c.

const (
	maxInterpreters = 4
	// otherMachine stands for any processor that has no shim.
	otherMachine = elf.EM_RISCV
)

// emulator is the name of a program that hands its environment to a loader for the processor that it names.
var emulator = regexp.MustCompile(`^qemu-(aarch64|x86_64|arm|i386|loong|mips|ppc|riscv|s390x)`)

// findCommandMismatch returns why the command's loader would print an error about the shim, or 0.
func (s *Source) findCommandMismatch() wire.Aside {
	if len(s.options.Command) == 0 {
		return 0
	}
	path, _ := exec.LookPath(s.options.Command[0])
	theirs := machineOf(path, maxInterpreters)
	if match := emulator.FindStringSubmatch(filepath.Base(path)); match != nil {
		theirs = cmp.Or(map[string]elf.Machine{"aarch64": elf.EM_AARCH64, "x86_64": elf.EM_X86_64}[match[1]], otherMachine)
	}
	switch theirs {
	case elf.EM_NONE, machineOf(s.shim, 0):
		return 0
	case elf.EM_386:
		return wire.Aside32Bit
	}
	return wire.AsideProcessor
}

// isVisibleTo reports whether a process has the shim's file. Its parent takes the shim out of the environment if not.
func (s *Source) isVisibleTo(pid int) bool {
	pin, err := untrusted.Find(procfs.Path(pid, "root"), s.shim)
	if err == nil {
		pin.Close()
	}
	return err == nil
}

// machineOf returns the processor of a program or of a script's interpreter. For any with
// 32 bits that is EM_386, and for what cannot be read EM_NONE.
func machineOf(path string, interpreters int) elf.Machine {
	const firstLineBytes = 256
	file, err := untrusted.Open("", path)
	if err != nil {
		return elf.EM_NONE
	}
	defer func() { _ = file.Close() }()
	if program, err := elffile.Glance(file); err == nil && program.WordSize == 4 {
		return elf.EM_386
	} else if err == nil {
		return program.Machine
	}
	start, _ := io.ReadAll(io.NewSectionReader(file, 0, firstLineBytes))
	line, _, _ := bytes.Cut(start, []byte("\n"))
	rest, isScript := strings.CutPrefix(string(line), "#!")
	if words := strings.Fields(rest); isScript && len(words) > 0 && interpreters > 0 {
		return machineOf(words[0], interpreters-1)
	}
	return elf.EM_NONE
}
