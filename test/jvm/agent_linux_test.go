package jvm

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/test/harness"
)

// checkLeaks is given a recording in which a subject has done leakOrders.
func checkLeaks(t *testing.T, r recorder) {
	t.Helper()
	java := r.stacks("java")
	leak := in(java, "Subject.leak").One(t)
	if java[0].Int("live_bytes") != leak.Int("live_bytes") {
		t.Errorf("the largest stack is %v", java[0])
	}
	// With 800 samples and more, 15% is over four standard deviations.
	harness.Near(t, "the leak", leak.Int("live_bytes"), 100*mib, 15)
	got := fmt.Sprintln(leak["class"], leak["loader"], leak["thread"], leak["min_length"], leak["max_length"], leak["frames"], leak["locations"].([]any)[2])
	if want := "byte[] bootstrap main 4080 4080 [Subject.main Subject.obey Subject.leak] map[address:<nil> file:Subject.java line:27 module:<nil>]\n"; got != want {
		t.Errorf("the leak is\n%swant\n%s", got, want)
	}
	churn := in(java, "Subject.churn")
	harness.Near(t, "the garbage", churn.Sum("freed_bytes"), 300*mib, 15)
	harness.Near(t, "the number of its objects", churn.Sum("total_count"), 300*1024, 15)
	if churn.Sum("live_bytes") != 0 {
		t.Errorf("garbage is live after a collection: %v", churn)
	}

	references := r.stacks("jni")
	leaked := references[0]
	got = fmt.Sprintln(leaked["frames"], leaked["class"], leaked["live_count"], leaked["live_bytes"])
	if want := "[Subject.main Subject.obey Subject.leakReferences Java_Subject_leakReferences remember_listener] byte[] 100 102400\n"; got != want {
		t.Errorf("the leaked references are\n%swant\n%s", got, want)
	}
	harness.Says(t, fmt.Sprint(leaked["locations"]), "references.c line:7")
	borrowed, weak := in(references, "Java_Subject_borrowReferences").One(t), in(r.stacks("jni-weak"), "Java_Subject_watchWeakly").One(t)
	if got := fmt.Sprintln(borrowed["total_count"], borrowed["live_count"], weak["total_count"], weak["live_count"]); got != "200 0 300 100\n" {
		t.Errorf("borrowed and weak references, made and live: %s", got)
	}
}

var leakOrders = []string{"leak 100", "churn 300", "references 100", "direct 20"}

func TestLeaksLeadToTheirFunctionsFromLaunch(t *testing.T) {
	eachJDK(t, func(t *testing.T, j jdk) {
		// G1 uncommits some time after it shrinks the heap, and until then NMT counts more.
		const neverShrink = "-XX:MaxHeapFreeRatio=100"
		s, r := launch(t, j.java("-XX:+UseG1GC", neverShrink, "-XX:NativeMemoryTracking=summary", "-Xcheck:jni", "--enable-native-access=ALL-UNNAMED"),
			"JAVA_TOOL_OPTIONS=-Dsubject.property=42", "--heap-interval", "128KiB")
		if s.ask("property") != 42 {
			t.Error("JAVA_TOOL_OPTIONS was not kept")
		}
		s.do(leakOrders...)
		r.ctl("gc")
		r.ctl("dump")
		collections := s.ask("collections")
		nodes := harness.Table(t, r.file, "nodes", "--at", explicitDump(t, r))
		if result := s.Finish(); result.Code() != 0 || strings.Contains(result.Stderr, "WARNING") {
			t.Fatalf("%+v", result)
		}
		checkLeaks(t, r)
		harness.CheckSums(t, r.file)

		harness.Near(t, "the direct buffer, as malloc's profiler sees it", r.stacks("malloc")[0].Int("live_bytes"), 20*mib, 1)
		harness.Near(t, "the direct buffer, as NMT sees it", entry(nodes, "java/nmt/other", "committed_size"), 20*mib, 1)
		harness.Near(t, "the heap that NMT sees", entry(nodes, "java/nmt/java-heap", "committed_size"), entry(nodes, "java/heap", "committed_size"), 1)
		if made, freed := entry(nodes, "java/allocations", "allocated_count"), entry(nodes, "java/allocations", "freed_count"); freed < 250*1024 || made < freed+20*1024 {
			t.Errorf("%d objects were allocated, and %d freed", made, freed)
		}
		// G1 has two more pauses in each concurrent cycle, which only later JDKs count.
		pauses := harness.Table(t, r.file, "events").Where("kind", "gc")
		if count := int64(len(pauses)); count < collections || count > 3*collections || len(pauses.Where("name", "collection pause")) != len(pauses) {
			t.Errorf("the JVM counts %d collections, and the timeline has %v", collections, pauses)
		}
	})
}

func explicitDump(t *testing.T, r recorder) string {
	dumps := harness.Table(t, r.file, "dumps").Where("trigger", "explicit")
	return fmt.Sprint(dumps[len(dumps)-1].Int("dump"))
}

func TestLeaksLeadToTheirFunctionsAfterAttaching(t *testing.T) {
	eachJDK(t, func(t *testing.T, j jdk) {
		s := start(t, command(t, j.java()...))
		// The first recorder is killed, and leaves its agent and tagged objects behind.
		first := record(t, s.pid, "--heap")
		s.do("churn 50", "references 7")
		second := harness.Try(t, harness.Command(t, "record", "--heap", "--duration", "10ms", "-o", newFile(t), s.pid))
		harness.Says(t, second.Stderr, "another memcensus is profiling it")
		must(t, first.Process.Kill())
		first.Wait()
		harness.Eventually(t, "the agent's thread has ended", func() bool { return !hasThread(s.pid, "memcensus") })
		s.do("churn 50")

		r := record(t, s.pid, "--heap", "--heap-interval", "128KiB")
		s.do(leakOrders...)
		r.ctl("gc")
		r.stop()
		checkLeaks(t, r)
		s.do("references 1", "churn 10", "gc")
	})
}

func TestModesChangeWhileItRunsAndAnyPeriodCanBeAsked(t *testing.T) {
	eachJDK(t, func(t *testing.T, j jdk) {
		s, r := launch(t, j.java("-XX:+UseSerialGC"), "", "--heap-paused")
		s.do("leak 10")
		harness.Says(t, r.ctl("track", "start", "--heap-interval", "0"), "started")
		s.do("churn 40") // more than any allocation buffer
		r.ctl("mark", "a")
		s.do("cache 5000", "plugins 2")
		r.ctl("mark", "b")
		s.do("cache 3000", "evict")
		r.ctl("gc")
		s.do("cache 1000")
		r.ctl("mark", "c")
		r.ctl("track", "start", "--heap-interval", "16KiB")
		s.do("cache 200000")
		harness.Says(t, r.ctl("track", "stop"), "stopped")
		s.do("leak 10")
		r.ctl("dump")
		nodes := harness.Table(t, r.file, "nodes", "--at", explicitDump(t, r))
		answer := s.Finish().Stderr

		all := r.stacks("java")
		if off := in(all, "Subject.leak"); len(off) > 0 {
			t.Errorf("it tracked while off: %v", off)
		}
		if plugins := all.Where("class", "Subject$Plugin"); len(plugins) != 2 || plugins[0]["loader"] == plugins[1]["loader"] {
			t.Errorf("two loaders' classes are %v", plugins)
		}
		for period, want := range map[string]string{
			"--from mark:a --to mark:b": "5000 0 5000 0 280000",
			"--from mark:b --to mark:c": "4000 3000 1000 5000 56000",
			"--to mark:c":               "9000 8000 1000 0 56000",
			"--to mark:a":               "0 0 0 0 0",
		} {
			rows := in(r.stacks("java", strings.Fields(period)...), "Subject.cache").Where("class", "int[]")
			got := fmt.Sprint(rows.Sum("total_count"), rows.Sum("freed_count"), rows.Sum("live_count"), rows.Sum("older_freed_count"), rows.Sum("live_bytes"))
			if got != want {
				t.Errorf("%s: allocated, freed, live, older freed and live bytes are %s, want %s", period, got, want)
			}
		}
		checkLifetimes(t, r)
		harness.Near(t, "the sampled part", in(r.stacks("java", "--from", "mark:c"), "Subject.cache").Sum("total_bytes"), 200000*56, 25)

		// What the churn lacks is what was missed.
		lacking, missed := 40*mib-in(all, "Subject.churn").Sum("total_bytes"), entry(nodes, "java/allocations", "full_mode_missed_size")
		switch {
		case entry(nodes, "java/allocations", "full_mode_size") == 0:
			harness.Says(t, answer, "this JVM cannot say how many")
		case missed < lacking || missed > lacking+mib/4:
			t.Errorf("it says that it missed %d bytes, and the churn lacks %d", missed, lacking)
		case missed > mib/4:
			harness.Says(t, answer, "recording every Java allocation missed")
		}
	})
}

// checkLifetimes follows the 5,000 arrays that were cached between the marks a and b, and collected before c.
func checkLifetimes(t *testing.T, r recorder) {
	seconds := func(row harness.Row, column string) float64 {
		number, _ := row[column].(json.Number)
		value, _ := number.Float64()
		return value
	}
	events := harness.Table(t, r.file, "events")
	mark := func(name string) float64 { return seconds(events.Where("name", name).One(t), "time") }
	cached := func(flags ...string) harness.Rows {
		return in(harness.Table(t, r.file, "lifetimes", flags...), "Subject.cache").Where("class", "int[]")
	}
	rows := cached("--from", "mark:a", "--to", "mark:b")
	if rows.Sum("count") != 5000 || rows.Sum("bytes") != 5000*56 {
		t.Errorf("got %d arrays of %d bytes, want 5000 of 56 each", rows.Sum("count"), rows.Sum("bytes"))
	}
	for _, row := range rows {
		step := seconds(row, "step")
		if born, freed := seconds(row, "allocated"), seconds(row, "freed"); born+step < mark("a") || born > mark("b") || freed+step < mark("b") || freed > mark("c") {
			t.Errorf("%v lies outside its marks in %v", row, events.Where("kind", "mark"))
		}
	}
	if live := cached("--to", "mark:c").Where("freed", nil).Sum("count"); live != 1000 {
		t.Errorf("%d arrays were never freed, want 1000", live)
	}
}

func TestTheProgramOutlivesAStalledRecorderAndTheProfileAKilledProgram(t *testing.T) {
	s := start(t, command(t, defaultJDK(t).java()...))
	r := record(t, s.pid, "--heap", "--heap-interval", "0")
	s.do("churn 20", "leak 4")
	r.ctl("dump")
	must(t, r.Process.Signal(syscall.SIGSTOP))
	s.do("churn 30")
	must(t, r.Process.Signal(syscall.SIGCONT))
	r.ctl("dump")
	must(t, s.Process.Signal(syscall.SIGKILL))
	s.Wait()
	r.Wait()
	removeFilesOf(s.pid)
	if leak := in(r.stacks("java"), "Subject.leak").One(t); leak.Int("total_count") != 1024 || leak["ended"] != true || leak.Int("lost") == 0 {
		t.Errorf("the final profile has %v", leak)
	}
	harness.Says(t, harness.Memcensus(t, "report", r.file).Stdout, "Java heap events were lost")
}

func TestAJVMStartsAfterTheRecorderHasGone(t *testing.T) {
	env := harness.Memcensus(t, "run", "--heap", "-q", "-o", newFile(t), "--", "env").Stdout
	ours := regexp.MustCompile(`(?m)^(LD_PRELOAD|MEMCENSUS_HEAP|MEMCENSUS_JAVA)=.*`).FindAllString(env, -1)
	if len(ours) != 3 {
		t.Fatalf("the command got %q", ours)
	}
	c := command(t, defaultJDK(t).java()...)
	c.Env = append(c.Env, ours...)
	start(t, c).do("churn 10", "references 1")
}
