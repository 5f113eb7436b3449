package pystacks

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

const otherAllocator = "another allocator has taken the place of pymalloc"

func TestOtherSettingsOfTheAllocator(t *testing.T) {
	somePythons(t, "3.11 3.14", func(t *testing.T, _ testenv.Version, python string) {
		// The debug hooks add three words to each of a link's two blocks.
		const debugBytes = 8 * mib / 512 * 2 * 24
		for _, c := range []struct {
			setting, heap string
			more          int64
		}{
			{"PYTHONMALLOC=malloc", "malloc", 0},
			{"PYTHONMALLOC=pymalloc", "python", 0},
			{"PYTHONDEVMODE=1", "python", debugBytes},
			{"PYTHONTRACEMALLOC=1", "python", 0},
		} {
			s, r := launch(t, "env", c.setting, python, planted)
			s.do("chain(4)", "tracemalloc.stop()", "chain(4)", "temporary(8)")
			stacks := r.now()
			holds(t, stacks.Where("heap", c.heap), "chain", chainBytes(s, 8)+c.more)
			if left := live(t, stacks, "temporary"); left > mib/8 || strings.Contains(r.report(), otherAllocator) {
				t.Errorf("with %s, %d bytes are left, and the report is\n%s", c.setting, left, r.report())
			}
			s.end()
		}
	})
}

func TestMimallocInPlaceOfPymallocIsExplained(t *testing.T) {
	somePythons(t, "3.13", func(t *testing.T, _ testenv.Version, python string) {
		s, r := launch(t, "env", "PYTHONMALLOC=mimalloc", python, planted)
		s.do("chain(4)", "native(9)")
		holds(t, r.now(), "native", 9*mib)
		s.end()
		harness.Says(t, r.report(), otherAllocator)
	})
}

func TestTheInterpreterStillDescribesItsAllocator(t *testing.T) {
	somePythons(t, "3.11 3.13", func(t *testing.T, _ testenv.Version, python string) {
		s, r := launch(t, python, planted)
		s.do("sys._debugmallocstats()", "chain(4)")
		holds(t, r.now(), "chain", chainBytes(s, 4))
		harness.Says(t, s.Finish().Stderr, "Small block threshold")
	})
}

func TestThreadsThatOutliveTheInterpreter(t *testing.T) {
	eachPython(t, func(t *testing.T, _ testenv.Version, python string) {
		s, _ := launch(t, python, planted)
		s.do("churn()", "foreign_thread()", "subinterpreter()")
		s.end()
	})
}

// The program starts the interpreter twice, and with dlopen it also unloads it and allocates afterwards.
func TestEmbeddedInterpreters(t *testing.T) {
	loads := testenv.CompileC(t, harness.Dir(t), "testdata/embed.c")
	somePythons(t, "3.10 3.12 3.14t", func(t *testing.T, version testenv.Version, _ string) {
		library := filepath.Join(version.Dir, "lib", "libpython"+version.Number+".so.1.0")
		links := testenv.CompileC(t, harness.Dir(t), "testdata/embed.c",
			"-Wl,--no-as-needed,-rpath,"+filepath.Dir(library), library)
		for _, program := range []string{loads, links} {
			s, r := launch(t, "env", "PYTHONHOME="+version.Dir, program, library)
			for _, function := range []string{"first", "second"} {
				s.Line()
				var objects, large int64
				for _, row := range r.now() {
					switch frames := framesOf(row); {
					case slices.Contains(frames, function+"_small") && row.Text("heap") == "python":
						objects += row.Int("live_bytes")
					case slices.Contains(frames, function+"_large"):
						large += row.Int("live_bytes")
					case row.Text("heap") == "mmap" && row.Int("live_bytes") >= mib:
						t.Errorf("an arena is in the mmap heap: %v", row)
					}
				}
				harness.Near(t, "the "+function+" interpreter's objects", objects, 20_000*440, 20)
				harness.Near(t, "the "+function+" interpreter's buffer", large, 8*mib, 1)
				s.Say("")
			}
			s.end()
		}
	})
}

// A copy of the newest interpreter is given the next version's number.
func TestTheNextReleaseIsReadByItsPublishedOffsets(t *testing.T) {
	somePythons(t, "3.14 3.14t", func(t *testing.T, version testenv.Version, python string) {
		image, err := os.ReadFile(python)
		must(t, err)
		const minorByte, cookieBytes = 2, 8
		published := fileOffset(t, image, "_PyRuntime")
		image[fileOffset(t, image, "Py_Version")+minorByte]++
		image[published+cookieBytes+minorByte]++
		run := func() (subject, recorder) {
			next := filepath.Join(harness.Dir(t), "next")
			must(t, os.WriteFile(next, image, 0o700))
			return launch(t, "env", "PYTHONHOME="+version.Dir, next, planted)
		}
		s, r := run()
		s.do("chain(4)", "native(9)", "threads(2, 2)")
		stacks := r.now()
		holds(t, stacks, "chain", chainBytes(s, 8))
		holds(t, stacks, "native", 9*mib)
		s.end()

		// Now its thread states seem to have another layout.
		links, _ := binary.Append(nil, binary.NativeEndian, []uint64{0, 8, 16})
		image[int(published)+bytes.Index(image[published:], links)]++
		s, r = run()
		s.do("native(9)")
		if stacks = r.now(); live(t, stacks, "native") > 0 || stacks.Sum("live_bytes") < 9*mib {
			t.Error("the stacks should be there, and have only native frames")
		}
		s.end()
		harness.Says(t, r.report(), "not one whose layout is known")
	})
}

func fileOffset(t *testing.T, image []byte, name string) uint64 {
	file, err := elf.NewFile(bytes.NewReader(image))
	must(t, err)
	symbols, err := file.DynamicSymbols()
	must(t, err)
	symbol := symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })]
	section := file.Sections[symbol.Section]
	return symbol.Value - section.Addr + section.Offset
}

func TestInterpretersThatCannotBeReadAreExplained(t *testing.T) {
	for symbols, reason := range map[string]string{
		"pypy_main_startup":                             "not one whose layout is known",
		"_PyEval_EvalFrameDefault":                      "not one whose layout is known",
		"_PyEval_EvalFrameDefault,_Py_NegativeRefcount": "is a debug build",
	} {
		flags, file := heapFlags(t)
		program := testenv.CompileC(t, harness.Dir(t), "testdata/imitation.c", "-rdynamic", "-DSYMBOLS="+symbols)
		harness.Run(t, exec.Command(harness.Binary(t), slices.Concat([]string{"run"}, flags, []string{"--", program})...))
		harness.Says(t, harness.Memcensus(t, "report", file).Stdout, reason)
		harness.Near(t, "its block", harness.Table(t, file, "stacks", "--at", "last").Sum("live_bytes"), 8*mib, 1)
	}
}
