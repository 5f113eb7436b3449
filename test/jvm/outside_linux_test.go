package jvm

import (
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/test/harness"
)

var (
	reservation = regexp.MustCompile(`(?m)^\[0x(\w+) - 0x(\w+)\] reserved (?:and committed )?\d+\w* for ([\w ]+?)(?: from| *$)`)
	earlierGCs  = regexp.MustCompile(`\((\d+), time unknown\)`)
)

// residentByNMT counts the anonymous pages in the ranges that the JVM itself labels.
func residentByNMT(t *testing.T, j jdk, pid string) map[string]int64 {
	pagemap, err := os.Open("/proc/" + pid + "/pagemap")
	must(t, err)
	defer pagemap.Close()
	page := int64(os.Getpagesize())
	resident := map[string]int64{}
	for _, match := range reservation.FindAllStringSubmatch(harness.Run(t, exec.Command(j.tool("jcmd"), pid, "VM.native_memory", "detail")).Stdout, -1) {
		start, _ := strconv.ParseInt(match[1], 16, 64)
		end, _ := strconv.ParseInt(match[2], 16, 64)
		entries := make([]byte, min(end-start, 2<<30)/page*8)
		_, err := pagemap.ReadAt(entries, start/page*8)
		must(t, err)
		for ; len(entries) > 0; entries = entries[8:] {
			if binary.NativeEndian.Uint64(entries)>>61 == 0b100 { // present, and no file's
				resident[match[3]] += page
			}
		}
	}
	return resident
}

func TestTheFootprintIsNamedAsTheJVMNamesIt(t *testing.T) {
	eachJDK(t, func(t *testing.T, j jdk) {
		for _, collector := range []string{"G1", "Serial", "Parallel", "Z", "Shenandoah"} {
			t.Run(collector, func(t *testing.T) {
				option := "-XX:+Use" + collector + "GC"
				if collector == "Shenandoah" && exec.Command(j.tool("java"), option, "-version").Run() != nil {
					t.Skip("this JDK was built without it")
				}
				checkNames(t, j, collector, start(t, command(t, j.java(option, "-Xms400m", "-XX:NativeMemoryTracking=detail")...)))
			})
		}
	})
}

func checkNames(t *testing.T, j jdk, collector string, s *subject) {
	s.do("leak 200", "direct 30")
	s.ask("metaspace")
	s.do("gc")
	used, metaspace := s.ask("used"), s.ask("metaspace")
	file, _ := snap(t, s.pid)
	if _, err := os.Stat("/tmp/.java_pid" + s.pid); err == nil {
		t.Error("reading from outside started the attach listener")
	}
	harness.CheckSums(t, file)
	ledger, nodes := harness.Table(t, file, "ledger"), harness.Table(t, file, "nodes")
	var unnamed int64
	for _, row := range ledger {
		if path := row.Text("path"); strings.HasPrefix(path, "anonymous") || strings.Contains(path, "(") {
			unnamed += max(row.Int("bytes"), -row.Int("bytes"))
		}
	}
	if footprint := ledger.Sum("bytes"); footprint < 200*mib || unnamed > footprint/10 {
		t.Errorf("%d of %d bytes have no name: %v", unnamed, footprint, ledger)
	}

	size := func(path string) int64 { return nodes.Where("path", path).Sum("size") }
	harness.Near(t, "the heap in use", size("java/heap"), used, 5)
	harness.Near(t, "the heap after the collection", entry(nodes, "java/heap", "size_after_gc"), used, 5)
	harness.Near(t, "the heap's limit", entry(nodes, "java/heap", "max_size"), 1024*mib, 0.1)
	harness.Near(t, "metaspace", size("java/metaspace"), metaspace, 5)
	if native := ledger.Under("malloc").Sum("bytes"); native < 30*mib {
		t.Errorf("malloc has %d bytes, which leaves out the direct buffer", native)
	}

	truth := residentByNMT(t, j, s.pid)
	// Attaching has added a thread, and has run some code.
	within := func(what string, got, want, slack int64) {
		if got <= 0 || got < want-slack || got > want+slack {
			t.Errorf("%s: %d bytes are resident, and by the JVM's own ranges %d", what, got, want)
		}
	}
	within("stacks", ledger.Under("stacks").Sum("bytes"), truth["Thread Stack"], 300<<10)
	within("code", size("java/code"), truth["Code"], 300<<10)
	if archive := truth["Shared class space"]; archive > mib {
		within("the class archive", size("java/class-archive"), archive, mib)
	}
	if collector == "G1" {
		within("the collector's tables", size("java/gc-tables"), truth["GC"], truth["GC"]/10)
	}
	if collector == "Z" { // its heap is shared memory, whose size the kernel gives
		truth["Java Heap"] = ledger.Under("shared").Sum("bytes")
	}
	harness.Near(t, "the resident heap", entry(nodes, "java/heap", "resident_size"), truth["Java Heap"], 1)
}

func TestEveryCollectionIsOnTheTimeline(t *testing.T) {
	eachJDK(t, func(t *testing.T, j jdk) {
		s := start(t, command(t, j.java("-XX:+UseSerialGC", "-Xmn8m")...))
		before := s.ask("collections")
		r := record(t, s.pid)
		r.ctl("mark", "begin")
		s.do("churn 200")
		r.ctl("gc")
		r.ctl("mark", "end")
		want := s.ask("collections") - before
		r.stop()

		events := harness.Table(t, r.file, "events")
		seconds := func(row harness.Row) float64 {
			value, _ := strconv.ParseFloat(row["time"].(interface{ String() string }).String(), 64)
			return value
		}
		var got int64
		for _, event := range events.Where("kind", "gc") {
			count := int64(1)
			if digits := earlierGCs.FindStringSubmatch(event.Text("name")); digits != nil {
				count, _ = strconv.ParseInt(digits[1], 10, 64)
			} else if at := seconds(event); at < seconds(events.Where("name", "begin").One(t))-0.5 || at > seconds(events.Where("name", "end").One(t))+0.5 {
				t.Errorf("a collection lies outside its marks: %v", events)
			}
			got += count
		}
		if got != want || want < 20 {
			t.Errorf("the timeline has %d collections, and the JVM counts %d", got, want)
		}
	})
}

func TestCountersWithoutTheirFile(t *testing.T) {
	j := defaultJDK(t)
	filesOf := func(s *subject) []string {
		paths, _ := filepath.Glob("/tmp/hsperfdata_*/" + s.pid)
		return paths
	}
	heapOf := func(s *subject) int64 {
		file, _ := snap(t, s.pid)
		return harness.Table(t, file, "ledger").Under("java/heap").Sum("bytes")
	}
	private := start(t, command(t, j.java("-XX:+PerfDisableSharedMem")...))
	private.do("leak 40", "gc")
	harness.Near(t, "the heap of a JVM that keeps its counters to itself", heapOf(private), private.ask("used"), 10)

	cleaned := start(t, command(t, j.java()...))
	cleaned.do("leak 60", "gc")
	path := filesOf(cleaned)[0]
	counters, err := os.ReadFile(path)
	must(t, err)
	must(t, os.Remove(path))
	harness.Near(t, "the heap of a JVM whose file was removed", heapOf(cleaned), cleaned.ask("used"), 10)

	// As if a killed JVM had had the same pid.
	without := start(t, command(t, j.java("-XX:-UsePerfData")...))
	without.do("leak 20")
	stale := filepath.Join(filepath.Dir(path), without.pid)
	must(t, os.WriteFile(stale, counters, 0o600))
	defer os.Remove(stale)
	file, answer := snap(t, without.pid)
	harness.Says(t, answer, "start it without -XX:-UsePerfData")
	if ledger := harness.Table(t, file, "ledger"); len(ledger.Under("java/heap")) > 0 || ledger.Under("java/whole-heap").Sum("bytes") < 20*mib {
		t.Errorf("without counters the ledger is %v", ledger)
	}
}

func TestAnUnknownVMGetsTheKernelsView(t *testing.T) {
	dir := harness.Dir(t)
	library := filepath.Join(dir, "libjvm.so")
	content, err := os.ReadFile(filepath.Join(classes(t), "libreferences.so"))
	must(t, err)
	must(t, os.WriteFile(library, content, 0o755))
	c := command(t, "python3", "-c", `import sys, threading, time
for _ in range(8): threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
print(flush=True); sys.stdin.read()`)
	c.Env = append(c.Env, "LD_PRELOAD="+library)
	file, answer := snap(t, start(t, c).PID())
	harness.Says(t, answer, "not a 64-bit HotSpot JVM")
	if java := harness.Table(t, file, "ledger").Under("java"); len(java) > 0 {
		t.Errorf("it guessed %v", java)
	}
}
