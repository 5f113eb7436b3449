package malloc

import (
	"bytes"
	"debug/elf"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/memcensus/memcensus/internal/format/procfs"
	"github.com/memcensus/memcensus/internal/symbol/elffile"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// The shim makes the same checks for the programs that a process starts; see agents/malloc/src/loadable.c.

const maxInterpreters = 4

// emulator is the name of a program that hands its environment to a loader for the processor that it names.
var emulator = regexp.MustCompile(`^qemu-(aarch64|x86_64|arm|i386|loong|mips|ppc|riscv|s390x)`)

// isForeignCommand reports whether the command's loader would print an error about the shim.
func (s *Source) isForeignCommand() bool {
	if len(s.options.Command) == 0 {
		return false
	}
	path, _ := exec.LookPath(s.options.Command[0])
	ours := machineOf(s.shim, 0)
	if match := emulator.FindStringSubmatch(filepath.Base(path)); match != nil {
		return map[string]elf.Machine{"aarch64": elf.EM_AARCH64, "x86_64": elf.EM_X86_64}[match[1]] != ours
	}
	theirs := machineOf(path, maxInterpreters)
	return theirs != elf.EM_NONE && theirs != ours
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
