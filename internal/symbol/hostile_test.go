//go:build linux

package symbol

import (
	"bytes"
	"debug/elf"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/symbol/elffile"
)

func TestOnlyRegularELFFilesAreRead(t *testing.T) {
	program, dir := compileProgram(t), t.TempDir()
	want := answersOf(t, program)
	split(t, program, true)
	fifo, loop, text := filepath.Join(dir, "program.debug"), filepath.Join(dir, "loop"), filepath.Join(dir, "text")
	must(t, syscall.Mkfifo(fifo, 0o600))
	must(t, os.Symlink(loop, loop))
	must(t, os.WriteFile(text, []byte(elf.ELFMAG+" and nothing else"), 0o600))
	for _, path := range []string{program, fifo, loop, text, dir, os.DevNull, "", "a\x00b"} {
		want.checkNone(t, newResolver(t, dir).Open(Location{Path: path}))
		want.checkNone(t, newResolver(t, dir).Open(Location{Path: path, PID: os.Getpid()}))
	}
}

func TestCompressionBombStopsAtTheBudget(t *testing.T) {
	const bombBytes, budgetBytes = 64 << 20, 1 << 20
	program := compileProgram(t)
	hidden, _ := symbolOf(t, program, "hidden")
	// One unit that is all of the section, so finding the next inflates everything.
	bomb := filepath.Join(t.TempDir(), "bomb")
	must(t, os.WriteFile(bomb, []byte{0, 0, 0xff, 0x03}, 0o600))
	must(t, os.Truncate(bomb, bombBytes))
	run(t, "objcopy", "--update-section", ".debug_info="+bomb, program)
	run(t, "objcopy", "--compress-debug-sections=zlib", program)

	resolver := newResolver(t)
	resolver.memory = elffile.NewBudget(budgetBytes)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	names := resolver.Open(Location{Path: program}).Frame(hidden).Names()
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; spent < budgetBytes/2 || spent > 4*budgetBytes {
		t.Errorf("allocated %d bytes to find %q", spent, names)
	}
}

// checkSurvives resolves addresses in a damaged file. Any answer will do that has
// a name for its outermost function.
func checkSurvives(t *testing.T, path string, content []byte, addresses []uint64) {
	must(t, os.WriteFile(path, content, 0o600))
	resolver := NewResolver(nil)
	defer resolver.Close()
	resolver.memory = elffile.NewBudget(64 << 20)
	binary := resolver.Open(Location{Path: path})
	for _, address := range addresses {
		binary.AddressOf(address)
		if frame := binary.Frame(address); frame.Address != address || frame.Names()[0] == "" {
			t.Fatalf("%#x is %+v", address, frame)
		}
	}
}

// seeds returns small programs that between them use every parser.
func seeds(t testing.TB) (files [][]byte, addresses []uint64) {
	mini := compileProgram(t)
	debug := split(t, mini, true)
	run(t, "xz", debug)
	run(t, "objcopy", "--add-section", ".gnu_debugdata="+debug+".xz", mini)
	for _, program := range []string{
		mini,
		compileProgram(t, "-gdwarf-4"),
		compileProgram(t, "-flto"),
		compileProgram(t, "-Wl,--compress-debug-sections=zstd"),
		compile(t, "clang", "program.c", "-O2", "-gdwarf-5", "-ffunction-sections"),
	} {
		files = append(files, readFile(t, program))
	}
	return files, codeAddresses(t, mini, 25)
}

func TestDamagedFilesAreSurvived(t *testing.T) {
	files, addresses := seeds(t)
	path := filepath.Join(t.TempDir(), "damaged")
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 1500 {
		content := slices.Clone(files[round%len(files)])
		// Symbols, debug sections and section headers follow the compiler's name.
		from := bytes.Index(content, []byte("GCC: "))
		for range 1 + random.IntN(12) {
			content[from+random.IntN(len(content)-from)] = []byte{0, 1, 0x80, 0xff, byte(random.Uint32())}[random.IntN(5)]
		}
		checkSurvives(t, path, content, addresses)
	}
}

func FuzzELF(f *testing.F) {
	files, addresses := seeds(f)
	for _, content := range files {
		f.Add(content)
	}
	path := filepath.Join(f.TempDir(), "fuzzed")
	f.Fuzz(func(t *testing.T, content []byte) { checkSurvives(t, path, content, addresses) })
}
