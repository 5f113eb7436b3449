//go:build linux && amd64

package heap

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/symbol/buildid"
)

// stackOfSize returns the stack that allocated exactly so many bytes.
func stackOfSize(t *testing.T, profiles []model.Profile, bytes int64) *model.Stack {
	t.Helper()
	for _, p := range profiles {
		for _, sample := range p.Samples {
			if sample.AllocatedBytes == bytes {
				return sample.Stack
			}
		}
	}
	t.Fatalf("no stack allocated %d bytes", bytes)
	return nil
}

func TestStacksEqualThoseOfLibgcc(t *testing.T) {
	expectStacksOfLibgcc(t, exact, compile(t, "gcc", "shapes.c", "-fomit-frame-pointer"))
}

// expectStacksOfLibgcc takes a command that runs shapes.c.
func expectStacksOfLibgcc(t *testing.T, options source.HeapOptions, command ...string) {
	t.Helper()
	for _, shape := range []string{"alloca", "realigned", "large", "callback", "thread", "signal", "signal-stack", "fault"} {
		heaps, output := profile(t, options, append(command, shape)...)
		stack := stackOfSize(t, profilesOf(heaps), 54321)
		want := strings.Fields(output)
		slices.Reverse(want)
		if stack.Cut || len(stack.Frames) != len(want)+1 {
			t.Fatalf("%s: got %q, want %d frames above the last", shape, stack.Names(), len(want))
		}
		for i, text := range want {
			// Ours lie inside the call, or at the instruction that a signal interrupted.
			if address, _ := strconv.ParseUint(text, 10, 64); address-stack.Frames[i].Address > 1 {
				t.Errorf("%s: frame %d is at %#x, want %#x", shape, i, stack.Frames[i].Address, address)
			}
		}
	}
}

func TestUnwindingSurvivesFibersAndGeneratedCode(t *testing.T) {
	heaps, _ := profile(t, exact, compile(t, "gcc", "odd_stacks.c"))
	expectOddStacks(t, profilesOf(heaps))
}

func expectOddStacks(t *testing.T, profiles []model.Profile) {
	t.Helper()
	for function, count := range map[string]int64{"on_fiber": 200, "below_wrong_unwind_table": 200, "below_wild_frame_pointer": 2000, "far_down": 100} {
		expect(t, profiles, function, leaked(count, 1000))
		for _, sample := range under(profiles, "malloc", function) {
			if !sample.Stack.Cut && function != "on_fiber" {
				t.Errorf("not marked as cut: %q", sample.Stack.Names())
			}
		}
	}
	stack := under(profiles, "malloc", "from_generated_code")[0].Stack
	if path := strings.Join(stack.Names(), " > "); stack.Cut || !strings.HasSuffix(path, "main > call_generated_code > [generated code] > from_generated_code") {
		t.Errorf("the frame pointer was not followed: %s", path)
	}
}

func TestFramePointersStandInForMissingTables(t *testing.T) {
	program := compile(t, "gcc", "inlined.c", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-fno-omit-frame-pointer")
	heaps, _ := profile(t, exact, program)
	if names := stackOfSize(t, profilesOf(heaps), 12345).Names(); !strings.HasSuffix(strings.Join(names, " "), "main outer") {
		t.Errorf("got %q", names)
	}
}

func compilePlugin(t *testing.T, function string) string {
	return compile(t, "gcc", "plugin.c", "-shared", "-fPIC", "-DNAME="+function)
}

func TestUnloadedAndDeletedLibrariesKeepTheirNames(t *testing.T) {
	heaps, output := profile(t, exact, compile(t, "gcc", "host.c"), compilePlugin(t, "in_first"), compilePlugin(t, "in_other"))
	if addresses := strings.Fields(output); addresses[0] != addresses[1] {
		t.Logf("the libraries were not loaded at one address: %v", addresses)
	}
	for _, function := range []string{"in_first", "in_other"} {
		if !slices.ContainsFunc(under(profilesOf(heaps), "malloc", function), func(s model.Sample) bool { return sum([]model.Sample{s}) == leaked(100, 1000) }) {
			t.Errorf("the leak of %s was not found", function)
		}
	}
}

func innermostLines(t *testing.T, options source.HeapOptions, program string) string {
	t.Helper()
	heaps, _ := profile(t, options, program)
	frames := stackOfSize(t, profilesOf(heaps), 12345).Frames
	frame := frames[len(frames)-1]
	if len(frame.Lines) == 0 {
		return frame.Names()[0]
	}
	var lines []string
	for _, line := range frame.Lines {
		lines = append(lines, fmt.Sprintf("%s %s:%d", line.Function, filepath.Base(line.File), line.Number))
	}
	return strings.Join(lines, ", ")
}

const inlinedLines = "outer inlined.c:15, middle inlined.c:10, inner inlined.c:5"

func TestInlinedCallsHaveTheLineOfTheCall(t *testing.T) {
	for _, flags := range [][]string{{"-gdwarf-4"}, {"-gdwarf-5", "-no-pie"}} {
		if got := innermostLines(t, exact, compile(t, "gcc", "inlined.c", flags...)); got != inlinedLines {
			t.Errorf("%v: got %s", flags, got)
		}
	}
}

func TestSplitDebugFilesAreFound(t *testing.T) {
	program := compile(t, "gcc", "inlined.c", "-gdwarf-5", "-Wl,--build-id")
	file, err := os.Open(program)
	must(t, err)
	id := buildid.Read(file)
	must(t, file.Close())
	debugDir := t.TempDir()
	debugFile := filepath.Join(debugDir, ".build-id", id[:2], id[2:]+".debug")
	must(t, os.MkdirAll(filepath.Dir(debugFile), 0o755))
	tool(t, "objcopy", "--only-keep-debug", "--compress-debug-sections", program, debugFile)
	tool(t, "strip", program)

	if got := innermostLines(t, exact, program); !strings.HasPrefix(got, "inlined+0x") {
		t.Errorf("without symbols: got %s, want the module and an offset", got)
	}
	if got := innermostLines(t, source.HeapOptions{Interval: model.Known(0), DebugDirs: []string{debugDir}}, program); got != inlinedLines {
		t.Errorf("by build id: got %s", got)
	}
	tool(t, "cp", debugFile, program+".debug")
	tool(t, "objcopy", "--add-gnu-debuglink="+program+".debug", program)
	if got := innermostLines(t, exact, program); got != inlinedLines {
		t.Errorf("by debuglink: got %s", got)
	}
}
