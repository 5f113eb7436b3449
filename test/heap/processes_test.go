//go:build linux && amd64

package heap

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/testenv"
)

// heapWith returns the one heap that has function on a stack.
func heapWith(t *testing.T, heaps []source.HeapState, function string) source.HeapState {
	t.Helper()
	heaps = slices.DeleteFunc(slices.Clone(heaps), func(h source.HeapState) bool { return under(h.Profiles, "malloc", function) == nil })
	if len(heaps) != 1 {
		t.Fatalf("%d processes have %s, want one", len(heaps), function)
	}
	return heaps[0]
}

func TestEveryChildHasItsOwnProfile(t *testing.T) {
	for _, compiler := range []string{"gcc", "musl-gcc"} {
		program := compile(t, compiler, "family.c", "-Wl,--eh-frame-hdr")
		for mode, forked := range map[string]bool{"fork": true, "clone": true, "drop": true, "exec": false, "vfork": false, "drop-exec": false} {
			t.Run(compiler+"/"+mode, func(t *testing.T) {
				if strings.HasPrefix(mode, "drop") {
					testenv.Root(t)
				}
				heaps, output := profile(t, exact, "/bin/sh", "-c", `"$0" "$1"; true`, program, mode)
				parent, child := heapWith(t, heaps, "in_parent"), heapWith(t, heaps, "in_child")
				expect(t, child.Profiles, "in_child", leaked(1000, 100))
				// Over the whole tree, inherited blocks count once and the child's frees not at all.
				expect(t, profilesOf(heaps), "before_fork", totals{100, 1000000, 10, 100000})
				if got := child.Proc; strconv.Itoa(got.PID) != strings.TrimSpace(output) || got.PPID != parent.Proc.PID || got.Forked != forked || got.Name != "family" {
					t.Errorf("the child %s of %d is described as %+v", output, parent.Proc.PID, got)
				}
				expectNoProblems(t, heaps)
			})
		}
	}
}

func TestForkedChildShowsWhatItInherited(t *testing.T) {
	program := compile(t, "gcc", "family.c")
	for _, mode := range []string{"wait", "namespace"} {
		t.Run(mode, func(t *testing.T) {
			if mode == "namespace" {
				needPIDNamespaces(t)
			}
			x := launch(t, newSource(t, exact), program, mode)
			child, err := strconv.Atoi(x.line() + x.line())
			must(t, err)
			report := x.collect(child)
			expect(t, report.Profiles, "in_child", leaked(1000, 100))
			for path, want := range map[string]int64{"malloc/live": 810000, "malloc/live/inherited": 710000, "malloc/live/own": 100000} {
				if got := sizeOf(report.Nodes, path); got != model.Known(want) {
					t.Errorf("%s is %v, want %d", path, got, want)
				}
			}
			x.resume()
			x.finish()
		})
	}
}

func needPIDNamespaces(t *testing.T) {
	t.Helper()
	if exec.Command(testenv.Program(t, "unshare"), "--pid", "--fork", "true").Run() != nil {
		t.Skip("needs the right to make pid namespaces")
	}
}

func TestProgramInAnotherPIDNamespaceHasOurPID(t *testing.T) {
	needPIDNamespaces(t)
	x := launch(t, newSource(t, exact), "unshare", "--pid", "--fork", compile(t, "gcc", "endings.c"), "wait")
	x.line()
	x.Ended() // only a process that still runs can be asked for its parent
	x.resume()
	x.finish()
	if proc := heapWith(t, x.Ended(), "leak").Proc; proc.PID <= 1 || proc.PPID != x.pid() {
		t.Errorf("the child of %d is described as %+v", x.pid(), proc)
	}
}

func TestNothingIsLostHoweverTheProcessEnds(t *testing.T) {
	program := compile(t, "gcc", "endings.c")
	for _, mode := range []string{"kill", "term", "_exit"} {
		x := launch(t, newSource(t, exact), program, mode)
		if err := x.cmd.Wait(); (err == nil) != (mode == "_exit") {
			t.Errorf("%s: %v", mode, err)
		}
		expect(t, profilesOf(x.Ended()), "leak", leaked(1000, 16384))
		if again := x.Ended(); len(again) > 0 {
			t.Errorf("%s: reported twice", mode)
		}
	}
}

func TestTheShimKeepsNoDescriptor(t *testing.T) {
	program := compile(t, "gcc", "endings.c")
	for _, mode := range []string{"close", "descriptors"} {
		heaps, _ := profile(t, exact, program, mode)
		expect(t, profilesOf(heaps), "leak", leaked(1000, 16384))
	}
}

func TestPeakIsExactHoweverShort(t *testing.T) {
	program := compile(t, "gcc", "peak.c")
	check := func(heaps []source.HeapState) {
		t.Helper()
		expect(t, profilesOf(heaps), "spike", leaked(32, 1<<20))
		expect(t, profilesOf(heaps), "before", leaked(1, 1<<20))
		expect(t, profilesOf(heaps), "after", totals{})
		expect(t, profilesOf(heaps), "in_child", totals{})
	}

	x := launch(t, newSource(t, sampled), program, "turns")
	x.finish()
	x.Ended()
	check(x.PassedPeak(true))

	x = launch(t, newSource(t, sampled), program, "wait")
	x.line()
	var heaps []source.HeapState
	eventually(t, "the peak", func() bool { heaps = x.PassedPeak(false); return heaps != nil })
	check(heaps)
	if x.PassedPeak(true) != nil {
		t.Error("the peak was returned twice")
	}
}

func TestTrackingCoversOnlyItsWindow(t *testing.T) {
	x := launch(t, newSource(t, source.HeapOptions{Interval: model.Known(0), Paused: true}), compile(t, "gcc", "steps.c"))
	track := func(pid int, on bool, want source.Outcome) {
		t.Helper()
		if got := x.SetTracking(t.Context(), pid, on); got.Outcome != want || (got.Reason != "") != (want == source.Failed) {
			t.Errorf("Track(%d, %v) = %+v, want %d", pid, on, got, want)
		}
	}
	x.line()
	report := x.collect(x.pid())
	expectProblem(t, report.Problems, "ctl track start")
	if len(report.Profiles) > 0 || sizeOf(report.Nodes, "malloc/live").IsKnown() {
		t.Errorf("an untracked heap is shown as empty: %+v", report)
	}
	track(0, false, source.Unchanged)
	track(x.pid(), true, source.Changed)
	track(0, true, source.Unchanged)
	track(os.Getpid(), true, source.Failed)
	x.resume()
	x.line()
	track(0, false, source.Changed)
	x.resume()
	x.line()

	profiles := x.collect(x.pid()).Profiles
	expect(t, profiles, "first", totals{})
	expect(t, profiles, "second", totals{200, 20000, 199, 19900})
	expect(t, profiles, "third", totals{})
}

func TestUnhookedProgramIsNamedWithTheReason(t *testing.T) {
	dynamic := compile(t, "gcc", "endings.c")
	for reason, command := range map[string]func(t *testing.T) []string{
		"linked statically": func(t *testing.T) []string { return []string{compile(t, "gcc", "endings.c", "-static"), "wait"} },
		"started without":   func(*testing.T) []string { return []string{"env", "-i", dynamic, "wait"} },
		"setuid": func(t *testing.T) []string {
			testenv.Root(t)
			program := compile(t, "gcc", "endings.c")
			must(t, os.Chown(program, 65534, 65534))
			must(t, os.Chmod(program, 0o755|os.ModeSetuid))
			return []string{program, "wait"}
		},
		"its own malloc":    func(t *testing.T) []string { return []string{compile(t, "gcc", "own_malloc.c", "-fno-builtin")} },
		"mimalloc built in": func(t *testing.T) []string { return []string{compile(t, "gcc", "own_malloc.c", "-DRENAMED")} },
	} {
		t.Run(reason, func(t *testing.T) {
			x := launch(t, newSource(t, exact), command(t)...)
			x.line()
			var report model.Report
			eventually(t, "an answer", func() bool { report = x.collect(x.pid()); return report.Problems != nil || report.Profiles != nil })
			if reason == "setuid" && report.Problems == nil {
				t.Skip("the setuid bit has no effect here")
			}
			expectProblem(t, report.Problems, reason)
			isOfItsMapping := func(p model.Profile) bool { return reason == "mimalloc built in" && p.Heap == model.MmapHeap }
			if len(slices.DeleteFunc(report.Profiles, isOfItsMapping)) > 0 {
				t.Errorf("it is shown with a profile: %+v", report.Profiles)
			}
		})
	}
}

func TestShortStaticProgramIsNamedAfterItsEnd(t *testing.T) {
	for flag, reports := range map[string]string{"-static": "linked statically", "-pie": ""} {
		program := compile(t, "gcc", "endings.c", flag)
		x := launch(t, newSource(t, exact), program)
		x.finish()
		x.Exited(model.ProcessInfo{Image: model.Image{PID: x.pid()}, Name: "endings", Args: []string{program}})
		heaps := x.Ended()
		if len(heaps) != 1 {
			t.Fatalf("%s: %d final states, want one", flag, len(heaps))
		}
		if reports == "" {
			expectNoProblems(t, heaps)
		} else {
			expectProblem(t, heaps[0].Problems, reports)
		}
	}
}

func TestProcessWithoutTheTokenIsTurnedAway(t *testing.T) {
	s := newSource(t, exact)
	cmd := exec.Command(compile(t, "gcc", "endings.c"))
	for _, entry := range environ(s, nil) {
		if parts := strings.Split(entry, ","); len(parts) == 4 {
			parts[2] = strings.Repeat("0", len(parts[2]))
			entry = strings.Join(parts, ",")
		}
		cmd.Env = append(cmd.Env, entry)
	}
	must(t, cmd.Run())
	if heaps := s.Ended(); len(heaps) > 0 {
		t.Errorf("it was recorded: %+v", heaps[0].Proc)
	}
}
