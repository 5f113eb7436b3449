//go:build linux

package symbol

import (
	"bytes"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/symbol/buildid"
	"github.com/memcensus/memcensus/internal/testenv"
)

func run(t testing.TB, program string, args ...string) string {
	t.Helper()
	var problems bytes.Buffer
	command := exec.Command(testenv.Program(t, program), args...)
	command.Stderr = &problems
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, &problems)
	}
	return string(output)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// compile builds a source in testdata into a directory of its own.
func compile(t testing.TB, compiler, source string, flags ...string) string {
	t.Helper()
	output := filepath.Join(t.TempDir(), "program")
	run(t, compiler, append(flags, "-o", output, testenv.Repo("internal/symbol/testdata", source))...)
	return output
}

func compileProgram(t testing.TB, flags ...string) string {
	t.Helper()
	return compile(t, "gcc", "program.c", append([]string{"-O2", "-g", "-Wl,--build-id"}, flags...)...)
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func copyFile(t testing.TB, from, to string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(to), 0o755))
	must(t, os.WriteFile(to, readFile(t, from), 0o755))
}

func buildIDOf(t testing.TB, path string) string {
	t.Helper()
	return buildid.Read(bytes.NewReader(readFile(t, path)))
}

func newResolver(t testing.TB, debugDirs ...string) *Resolver {
	resolver := NewResolver(debugDirs)
	t.Cleanup(func() { must(t, resolver.Close()) })
	return resolver
}

// codeAddresses returns up to count addresses, spread evenly over the code.
func codeAddresses(t testing.TB, path string, count uint64) []uint64 {
	t.Helper()
	file, err := elf.Open(path)
	must(t, err)
	defer file.Close()
	code := file.Section(".text")
	var addresses []uint64
	for offset := uint64(0); offset < code.Size; offset += code.Size/count + 1 {
		addresses = append(addresses, code.Addr+offset)
	}
	return addresses
}

// symbolOf returns what nm says of the first sized symbol whose name has part in it.
// A leading space matches the start of the name.
func symbolOf(t testing.TB, path, part string, flags ...string) (start, size uint64) {
	t.Helper()
	for line := range strings.Lines(run(t, "nm", append(flags, "--print-size", path)...)) {
		if fields := strings.Fields(line); len(fields) == 4 && strings.Contains(" "+fields[3], part) {
			start, _ = strconv.ParseUint(fields[0], 16, 64)
			size, _ = strconv.ParseUint(fields[1], 16, 64)
			return start, size
		}
	}
	t.Fatalf("%s has no symbol %s", path, part)
	return 0, 0
}

// answers are the lines of every address of a program with all its symbols.
type answers map[uint64][]model.Line

func answersOf(t testing.TB, path string) answers {
	t.Helper()
	binary := newResolver(t).Open(Location{Path: path})
	all, inlined := answers{}, false
	for _, address := range codeAddresses(t, path, 2000) {
		all[address] = binary.Frame(address).Lines
		inlined = inlined || len(all[address]) >= 3
	}
	if !inlined {
		t.Fatalf("%s shows no call through two inlined functions", path)
	}
	return all
}

func (a answers) check(t testing.TB, binary *Binary) {
	t.Helper()
	for address, want := range a {
		if got := binary.Frame(address).Lines; !reflect.DeepEqual(got, want) {
			t.Fatalf("%#x is %v, want %v", address, got, want)
		}
	}
}

func (a answers) checkNone(t testing.TB, binary *Binary) {
	t.Helper()
	for address := range a {
		if got := binary.Frame(address).Lines; got != nil {
			t.Fatalf("%#x is %v, want no symbol", address, got)
		}
	}
}
