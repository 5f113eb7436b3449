package malloc

import (
	"bytes"
	"cmp"
	"debug/elf"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
	"github.com/memcensus/memcensus/internal/symbol/elffile"
	"github.com/memcensus/memcensus/internal/untrusted"
)

const (
	maxInterpreters = 4
	// otherMachine stands for any processor that has no shim.
	otherMachine = elf.EM_RISCV
)

// emulator is the name of a program that hands its environment to a loader for the processor that it names.
var emulator = regexp.MustCompile(`^qemu-(aarch64|x86_64|arm|i386|loong|mips|ppc|riscv|s390x)`)

// Prepare implements source.Launcher. The shim goes first, so that it stands in
// front of an allocator that is preloaded too.
func (s *Source) Prepare(command *source.Command) error {
	s.trial.Do(s.tryOwnFilters)
	mismatch := s.findMismatch(command.Args)
	s.mutex.Lock()
	s.isLaunching, s.commandMismatch = true, mismatch
	s.mutex.Unlock()
	if mismatch != 0 {
		return nil
	}
	var others []string
	// AddressSanitizer would end a program in which its library is not the first.
	sanitizer := "verify_asan_link_order=0"
	for _, entry := range command.Env {
		switch name, value, _ := strings.Cut(entry, "="); name {
		case preloadVariable:
			others = strings.FieldsFunc(value, func(r rune) bool { return r == ':' || r == ' ' })
		case "ASAN_OPTIONS":
			sanitizer += ":" + value
		}
	}
	preloads := append([]string{s.shim.Path}, slices.DeleteFunc(others, isShimPath)...)
	command.Setenv(preloadVariable, strings.Join(preloads, ":"))
	command.Setenv("ASAN_OPTIONS", sanitizer)
	command.Setenv(wire.SettingsVariable, s.settings(s.listener.token))
	return nil
}

// findMismatch returns why a command's loader would print an error about the shim, or 0. The shim
// makes the same checks for the programs that a process starts; see agents/malloc/src/loadable.c.
func (s *Source) findMismatch(command []string) wire.Aside {
	if len(command) == 0 {
		return 0
	}
	path, _ := exec.LookPath(command[0])
	theirs := machineOf(path, maxInterpreters)
	if match := emulator.FindStringSubmatch(filepath.Base(path)); match != nil {
		machines := map[string]elf.Machine{"aarch64": elf.EM_AARCH64, "x86_64": elf.EM_X86_64}
		theirs = cmp.Or(machines[match[1]], otherMachine)
	}
	switch theirs {
	case elf.EM_NONE, machineOf(s.shim.Path, 0):
		return 0
	case elf.EM_386:
		return wire.Aside32Bit
	}
	return wire.AsideProcessor
}

// isVisibleTo reports whether a process can see the shim's file. If not, its parent has taken the
// shim out of its environment.
func (s *Source) isVisibleTo(pid int) bool {
	pin, err := untrusted.Find(procfs.Path(pid, "root"), s.shim.Path)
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
