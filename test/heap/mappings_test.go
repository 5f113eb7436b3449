//go:build linux && amd64

package heap

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/target/live"
	"github.com/memcensus/memcensus/test/harness"
)

func compileMappings(t *testing.T, flags ...string) string {
	t.Helper()
	return compile(t, "gcc", "mappings.c", flags...)
}

// dumpOnce runs a program under the profiler, takes a dump at its checkpoint, and returns the file and
// that dump's number.
func dumpOnce(t *testing.T, flags []string, command ...string) (file, dump string) {
	t.Helper()
	run, file := recorder(t, flags, command...)
	program := harness.Start(t, run)
	program.Line()
	harness.Memcensus(t, "ctl", "--recorder", program.PID(), "dump")
	program.Say("")
	if result := program.Wait(); result.Code() != 0 {
		t.Fatalf("the program failed: %s", result.Stderr)
	}
	harness.CheckSums(t, file)
	return file, explicitDumps(t, file)[0]
}

func explicitDumps(t *testing.T, file string) (numbers []string) {
	t.Helper()
	for _, row := range harness.Table(t, file, "dumps").Where("trigger", "explicit") {
		numbers = append(numbers, strconv.FormatInt(row.Int("dump"), 10))
	}
	return numbers
}

// expectMiB checks a size to within the pages that the kernel's batched counters may lag by.
func expectMiB(t *testing.T, what string, got int64, want float64) {
	t.Helper()
	const slack = 128 << 10
	if off := got - int64(want*harness.MiB); off < -slack || off > slack {
		t.Errorf("%s has %.2f MiB, want %v", what, float64(got)/harness.MiB, want)
	}
}

// madeBy returns the rows of the mmap heap that a function has made, by itself or through the wrapper.
func madeBy(stacks harness.Rows, function string) (rows harness.Rows) {
	for _, row := range stacks.Where("heap", "mmap") {
		frames := strings.TrimSuffix(strings.TrimSuffix(fmt.Sprint(row["frames"]), "]"), " checked_mmap")
		if strings.HasSuffix(frames, " "+function) {
			rows = append(rows, row)
		}
	}
	return rows
}

func TestEveryWayToMapHasItsOwner(t *testing.T) {
	file, dump := dumpOnce(t, nil, compileMappings(t), "every")
	ledger, stacks := harness.Table(t, file, "ledger", "--at", dump), harness.Table(t, file, "stacks", "--at", dump)
	type mebibytes struct{ mapped, resident float64 }
	check := func(root string, want map[string]mebibytes) {
		var sum float64
		for function, size := range want {
			expectMiB(t, function+" in the ledger", ledger.Under(root+"/"+function).Sum("bytes"), size.resident)
			expectMiB(t, function+", resident", madeBy(stacks, function).Sum("resident_bytes"), size.resident)
			expectMiB(t, function+", mapped", madeBy(stacks, function).Sum("live_bytes"), size.mapped)
			sum += size.resident
		}
		expectMiB(t, root, ledger.Under(root).Sum("bytes")-ledger.Under(root+"/(static data)").Sum("bytes"), sum)
	}
	check("mmap/mappings", map[string]mebibytes{
		"left_neighbour": {8, 2}, "right_neighbour": {8, 7}, "only_read": {8, 0}, "lazily_freed": {8, 4},
		"reserved": {}, "opened": {6, 3}, "opened_by_key": {2, 2}, "laid_over": {4, 1}, "flips_rights": {},
		"closed": {3, 4}, "populated": {3, 3}, "for_a_fiber": {2, 1}, "advised_away": {5, 2},
		"partly_unmapped": {4, 4}, "grown_down": {1, 3},
		"file_written": {0, 2}, "zeros_written": {0, 3}, "file_opened": {0, 1},
		"before_move": {}, "grown": {8, 6}, "shrunk": {1, 1}, "moved_over": {2, 2}, "replaced": {1, 1},
		"left_behind": {2, 1}, "copied_out": {2, 2}, "by_number": {5, 5}, "break_moved": {3, 3}, "break_set": {2, 2},
	})
	check("shared/anonymous/mappings", map[string]mebibytes{"shared": {8, 5}, "hole_punched": {4, 1}, "mirror": {4, 2}})
	expectMiB(t, "the static table", ledger.Under("mmap/mappings/(static data)").Sum("bytes"), 4)
	expectMiB(t, "malloc", ledger.Under("malloc").Sum("bytes")-ledger.Under("malloc/(observer overhead)").Sum("bytes"), 10)
	expectMiB(t, "what nobody owns", ledger.Under("anonymous/(unattributed)").Sum("bytes"), 0)

	t.Run("the answer ranks by resident bytes", func(t *testing.T) {
		answer := harness.Memcensus(t, "report", file).Stdout
		harness.Says(t, answer, "mmap heap at its peak, resident bytes")
		if strings.Contains(answer, "only_read") {
			t.Errorf("untouched memory is in the answer:\n%s", answer)
		}
		mapped := harness.Memcensus(t, "report", file, "--tree", "functions", "--value", "live_bytes", "--heap-name", "mmap")
		harness.Says(t, mapped.Stdout, "only_read")
	})
	t.Run("exports keep resident bytes", func(t *testing.T) {
		for _, to := range [][]string{{"pprof", "--heap-name", "mmap", "--at", dump}, {"census", "--anonymize"}} {
			copied := filepath.Join(t.TempDir(), "copy")
			harness.Memcensus(t, append([]string{"export", file, "-o", copied, "--to"}, to...)...)
			expectMiB(t, to[0], madeBy(harness.Table(t, copied, "stacks"), "right_neighbour").Sum("resident_bytes"), 7)
		}
	})
}

func TestForkedChildSharesItsParentsOwners(t *testing.T) {
	file, dump := dumpOnce(t, nil, compileMappings(t), "fork")
	ledger, stacks := harness.Table(t, file, "ledger", "--at", dump), harness.Table(t, file, "stacks", "--at", dump)
	child := int(ledger.Under("mmap/mappings/in_child").One(t).Int("proc"))
	for function, want := range map[string]struct{ child, both, mapped float64 }{
		"inherited": {4, 8, 8}, "rewritten": {4, 8, 4}, "not_forked": {0, 16, 16}, "wiped": {0, 2, 2}, "in_child": {3, 3, 3},
	} {
		rows := ledger.Under("mmap/mappings/" + function)
		expectMiB(t, function+" in the child", rows.Where("proc", child).Sum("bytes"), want.child)
		expectMiB(t, function+" in both", rows.Sum("bytes"), want.both)
		expectMiB(t, function+", resident", madeBy(stacks, function).Sum("resident_bytes"), want.both)
		expectMiB(t, function+", mapped", madeBy(stacks, function).Sum("live_bytes"), want.mapped)
	}
}

func TestWhatAnAllocatorMapsIsMallocs(t *testing.T) {
	for name, a := range allocators {
		t.Run(name, func(t *testing.T) {
			file, dump := dumpOnce(t, everyAllocation, compile(t, a.compiler, "mappings.c", a.flags(t)...), "free")
			ledger := harness.Table(t, file, "ledger", "--at", dump)
			harness.Near(t, "live", ledger.Under("malloc/live").Sum("bytes"), 16*1024*1000, 2)
			// Allocators differ in how they round 1000 bytes, and in their tables.
			if free := ledger.Under("malloc/free").Sum("bytes"); free < 16*1024*1000 || free > 28*harness.MiB {
				t.Errorf("%d bytes are free", free)
			}
			expectMiB(t, "the program's own", ledger.Under("mmap/mappings/left_neighbour").Sum("bytes"), 2)
			for _, path := range []string{"anonymous", "malloc/(unattributed)", "malloc/(claimed, not resident)"} {
				if bytes := ledger.Under(path).Sum("bytes"); max(bytes, -bytes) > harness.MiB/2 {
					t.Errorf("%s has %d bytes", path, bytes)
				}
			}
		})
	}
}

func TestAStrippedAllocatorIsLeftToTheWalk(t *testing.T) {
	program := compileMappings(t, "-s", "-l:libjemalloc_pic.a", "-lm")
	file, dump := dumpOnce(t, nil, program, "free")
	ledger := harness.Table(t, file, "ledger", "--at", dump)
	harness.Near(t, "live", ledger.Under("malloc/live").Sum("bytes"), 16*1024*1024, 5)
	harness.Near(t, "the program's own and its static data", ledger.Under("mmap").Sum("bytes"), 5*harness.MiB/2, 25)
}

func TestSparseTerabytesAreDividedTruly(t *testing.T) {
	pages, err := live.OpenPagemap(os.Getpid())
	must(t, err)
	defer pages.Close()
	if _, err := pages.NextOccupied(0, 1<<20); err != nil {
		t.Skip("this kernel has no PAGEMAP_SCAN")
	}
	file, dump := dumpOnce(t, nil, compileMappings(t), "sparse")
	ledger := harness.Table(t, file, "ledger", "--at", dump)
	expectMiB(t, "vast", ledger.Under("mmap/mappings/vast").Sum("bytes"), 1)
	expectMiB(t, "vaster", ledger.Under("mmap/mappings/vaster").Sum("bytes"), 2)
}

func TestStrippedModuleStillOwnsItsMappings(t *testing.T) {
	file, dump := dumpOnce(t, nil, compileMappings(t, "-s"), "free")
	expectMiB(t, "the program", harness.Table(t, file, "ledger", "--at", dump).Under("mmap/mappings/(no symbol)").Sum("bytes"), 2)
}

func TestLightDumpsRepeatWhatIsStillMapped(t *testing.T) {
	command, file := recorder(t, []string{"--interval", "1h"}, compileMappings(t), "steps")
	program := harness.Start(t, command)
	for _, detail := range []string{"detailed", "light", "light"} {
		program.Line()
		harness.Memcensus(t, "ctl", "--recorder", program.PID(), "dump", "--detail", detail)
		program.Say("")
	}
	program.Wait()
	dumps := explicitDumps(t, file)
	for i, want := range []float64{3, 3, 1} {
		ledger := harness.Table(t, file, "ledger", "--at", dumps[i])
		expectMiB(t, "dump "+dumps[i], ledger.Under("mmap/mappings/replaced").Sum("bytes"), want)
	}
	harness.CheckSums(t, file)
}

func TestAttachedProfilerSeesAnOlderReservationOpened(t *testing.T) {
	program := harness.Start(t, exec.Command(compileMappings(t), "steps"))
	program.Line()
	file := filepath.Join(harness.Dir(t), "heap.census")
	record := harness.Start(t, harness.Command(t, "record", "--heap", "-o", file, program.PID()))
	harness.WaitForDump(t, file) // which follows the attach
	program.Say("")
	program.Line()
	harness.Memcensus(t, "ctl", "--recorder", record.PID(), "dump")
	must(t, record.Process.Signal(os.Interrupt))
	record.Wait()
	ledger := harness.Table(t, file, "ledger", "--at", explicitDumps(t, file)[0])
	expectMiB(t, "what was opened", ledger.Under("mmap/mappings/opened").Sum("bytes"), 3)
	expectMiB(t, "what came before", ledger.Under("anonymous").Sum("bytes"), 3)
}

func TestSteadyMappingIsALeakWithItsStack(t *testing.T) {
	command, file := recorder(t, []string{"--interval", "40ms"}, compileMappings(t), "leak")
	harness.Run(t, command)
	leak := harness.Table(t, file, "findings").Where("kind", "leak").One(t).Text("text")
	harness.Says(t, leak, " in mmap/mappings/fills_cache")
	harness.Says(t, leak, "allocated by ")
}
