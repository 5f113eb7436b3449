//go:build linux

package symbol

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/testenv"
)

// llvmLines asks llvm-symbolizer about each address.
func llvmLines(t *testing.T, path string, addresses []uint64) [][]model.Line {
	args := []string{"--output-style=JSON", "--no-demangle", "--obj=" + path}
	for _, address := range addresses {
		args = append(args, fmt.Sprintf("%#x", address))
	}
	var results []struct {
		Symbol []struct {
			FunctionName, FileName string
			Line                   int
		}
	}
	must(t, json.Unmarshal([]byte(run(t, "llvm-symbolizer", args...)), &results))
	all := make([][]model.Line, len(results))
	for i, result := range results {
		for _, s := range slices.Backward(result.Symbol) {
			all[i] = append(all[i], model.Line{Function: ReadableName(s.FunctionName), File: s.FileName, Number: s.Line})
		}
	}
	return all
}

// agreeWithLLVM compares all but the outermost name, where we pick among aliases.
func agreeWithLLVM(t *testing.T, path string) {
	addresses := codeAddresses(t, path, 1500)
	binary := newResolver(t).Open(Location{Path: path})
	placed, inlined := 0, 0
	for i, want := range llvmLines(t, path, addresses) {
		got := binary.Frame(addresses[i]).Lines
		if got == nil {
			continue // padding, which LLVM gives to the function before it
		}
		same := len(got) == len(want)
		for j := 0; same && j < len(got); j++ {
			same = got[j].Number == want[j].Number &&
				(want[j].Number == 0 || got[j].File == filepath.Clean(want[j].File)) &&
				(j == 0 || got[j].Function == want[j].Function)
		}
		if !same {
			t.Fatalf("%#x is\n%v, but LLVM says\n%v", addresses[i], got, want)
		}
		placed++
		if len(got) > 1 {
			inlined++
		}
	}
	if placed < len(addresses)/3 || inlined == 0 {
		t.Fatalf("of %d addresses only %d have lines and %d inlined calls", len(addresses), placed, inlined)
	}
}

func TestLinesAgreeWithLLVM(t *testing.T) {
	for _, command := range []string{
		"gcc program.c -O2 -gdwarf-2",
		"gcc program.c -O2 -gdwarf-4",
		"gcc program.c -O2 -gdwarf-5 -no-pie",
		"gcc program.c -O2 -gdwarf-5 -gdwarf64",
		"gcc program.c -O2 -g -flto",
		"gcc program.c -O0 -g -shared -fPIC",
		"clang program.c -O2 -gdwarf-4",
		"clang program.c -O2 -gdwarf-5 -ffunction-sections",
		"g++ shop.cc -O2 -gdwarf-4",
		"g++ shop.cc -O2 -gdwarf-5",
		"clang++ shop.cc -O2 -gdwarf-5",
		"rustc shop.rs -O -g",
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(command)
			agreeWithLLVM(t, compile(t, words[0], words[1], words[2:]...))
		})
	}
}

func TestThirtyTwoBitFilesAgreeWithLLVM(t *testing.T) {
	source := filepath.Join(t.TempDir(), "bare.c")
	must(t, os.WriteFile(source, []byte(`
		volatile int sink;
		static inline void store(int value) { sink = value; }
		void entry(int value) { store(value + 1); }`), 0o644))
	run(t, "clang", "--target=i386-linux-gnu", "-O2", "-g", "-fPIC", "-c", "-o", source+".o", source)
	run(t, "ld", "-m", "elf_i386", "-shared", "--compress-debug-sections=zlib", "-o", source+".so", source+".o")
	agreeWithLLVM(t, source+".so")
}

func TestLibcGetsPublicNamesAndLines(t *testing.T) {
	t.Parallel()
	libc := strings.TrimSpace(run(t, "gcc", "-print-file-name=libc.so.6"))
	binary := newResolver(t).Open(Location{Path: libc})
	var lines []model.Line
	for _, name := range []string{"strdup", "fopen", "getdelim", "opendir"} {
		start, _ := symbolOf(t, libc, " "+name+"@", "--dynamic")
		lines = binary.Frame(start).Lines
		if len(lines) == 0 || lines[0].Function != name {
			t.Fatalf("%s is %v", name, lines)
		}
	}
	if lines[0].Number == 0 {
		testenv.Unavailable(t, "needs libc6-dbg")
	}
}

func TestInlinedCallsAreExpandedOutermostFirst(t *testing.T) {
	program := compileProgram(t)
	start, size := symbolOf(t, program, "hidden")
	source := func(name string) string { return testenv.Repo("internal/symbol/testdata", name) }
	want := []model.Line{
		{Function: "hidden", File: source("program.c"), Number: 21},
		{Function: "middle", File: source("inlined.h"), Number: 10},
		{Function: "inner", File: source("inlined.h"), Number: 6},
	}
	binary := newResolver(t).Open(Location{Path: program})
	for address := start; address < start+size; address++ {
		if slices.Equal(binary.Frame(address).Lines, want) {
			return
		}
	}
	t.Fatalf("no address of hidden is %v", want)
}

func TestDiscardedCodeDoesNotShadowRealCode(t *testing.T) {
	for _, version := range []string{"-gdwarf-4", "-gdwarf-5"} {
		program := compileProgram(t, version, "-DDISCARD", "-ffunction-sections", "-Wl,--gc-sections")
		for address, lines := range answersOf(t, program) {
			if len(lines) > 0 && (lines[0].Function == "discarded" || 14 <= lines[0].Number && lines[0].Number <= 17) {
				t.Fatalf("%s: %#x is %v", version, address, lines)
			}
		}
	}
}

func TestSymbolsNameOnlyTheirOwnBytes(t *testing.T) {
	program := compileProgram(t, "-g0", "-rdynamic")
	public, size := symbolOf(t, program, "public")
	hidden, _ := symbolOf(t, program, "hidden")
	run(t, "strip", program)
	binary := newResolver(t).Open(Location{Path: program})
	for address, want := range map[uint64]string{
		public:            "public",
		public + size - 1: "public",
		public + size:     fmt.Sprintf("program+%#x", public+size),
		hidden:            fmt.Sprintf("program+%#x", hidden),
	} {
		if got := binary.Frame(address).Names(); !slices.Equal(got, []string{want}) {
			t.Errorf("%#x is %q, want %s", address, got, want)
		}
	}
}

func TestCompiledNamesAreShort(t *testing.T) {
	for _, command := range []string{
		"g++ shop.cc",
		"rustc shop.rs -Cstrip=debuginfo",
		"rustc shop.rs -Cstrip=debuginfo -Csymbol-mangling-version=v0",
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(command)
			program := compile(t, words[0], words[1], words[2:]...)
			start, _ := symbolOf(t, program, "3add")
			// Rust's older scheme spells the parameter out in the path itself.
			name := newResolver(t).Open(Location{Path: program}).Frame(start).Names()[0]
			if name != "shop::Cart::add" && name != "shop::Cart<T>::add" {
				t.Fatalf("the method is called %s", name)
			}
		})
	}
}
