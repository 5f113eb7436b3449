package clients

import (
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/testenv"
)

const mebibyte = 1 << 20

func edgeFrom(t *testing.T, answer source.Result, path string) (target string, edge model.Edge) {
	t.Helper()
	for _, edge := range answer.Edges {
		for _, node := range answer.Nodes {
			if edge.Source == model.NodeID(path) && edge.Target == node.ID {
				return node.Path, edge
			}
		}
	}
	t.Fatalf("%s has no edge", path)
	return "", model.Edge{}
}

func TestNodesArriveAsTheyWereReported(t *testing.T) {
	t.Parallel()
	answer := newRecorder(t).dump(t, startSubject(t, "start", "provider=cache").pid(), model.Light)
	want := []model.Entry{{Name: "images", Unit: model.UnitObjects, Number: 2}, {Name: "level", Text: "light", IsText: true}}
	if images := find(answer, "cache/images"); answer.Type != "worker" || !slices.Equal(images.Entries, want) {
		t.Errorf("a process of type %q reported %+v", answer.Type, images)
	}
	if target, _ := edgeFrom(t, answer, "cache/images"); !strings.HasPrefix(target, "go/heap/__") {
		t.Errorf("the images own %s, want a part of the Go heap", target)
	}
	page := find(answer, `cache/pages/https:\\example.org\a b`)
	if page == nil || page.PrivateElements != 0b100 || !page.Entries[0].Private || page.Entries[0].Text != "ada" {
		t.Errorf("the private node is %+v", page)
	}
	if len(answer.Profiles) > 0 {
		t.Error("a light dump has a profile")
	}
}

func TestAGoProgramDeclaresAHeapBesideItsRuntimes(t *testing.T) {
	t.Parallel()
	r, subject := newRecorder(t), startSubject(t, "start", "provider=lua")
	answer := r.dump(t, subject.pid(), model.Light)
	// The runtime's own declaration is left out only because it agrees with the built-in one.
	want := model.Heaps{{
		Name: "lua", Title: "lua", Parent: "go", Collected: true,
		Objects: []string{"tables"}, Parts: []model.Part{{Path: "spare", Role: model.RoleFree}},
	}}
	if !reflect.DeepEqual(answer.Heaps, want) {
		t.Errorf("the heaps are %+v", answer.Heaps)
	}
	if target, _ := edgeFrom(t, answer, "lua"); !strings.HasPrefix(target, "go/heap/__") {
		t.Errorf("the heap owns %s, want a part of the Go heap", target)
	}
	subject.take("gc", "mark=flush")
	isFull := map[string]bool{}
	eventually(t, "both kinds of collection have arrived", func() bool {
		for _, event := range r.eventsOf(subject.pid(), model.EventGC) {
			isFull[event.Name] = event.Meaning == model.FullCollection
		}
		return len(isFull) == 2
	})
	if !isFull["go"] || isFull["lua step"] {
		t.Errorf("the full collections are %v", isFull)
	}
}

func TestALargeAnswerArrivesWhole(t *testing.T) {
	t.Parallel()
	const nodes = 30_000 // many times what the socket holds
	if answer := newRecorder(t).dump(t, startSubject(t, "start", "nodes="+strconv.Itoa(nodes)).pid(), model.Light); len(answer.Edges) != nodes {
		t.Errorf("got %d edges, want %d", len(answer.Edges), nodes)
	}
}

func TestProcessesAgreeOnASharedSegment(t *testing.T) {
	t.Parallel()
	fd, err := unix.MemfdCreate("table", unix.MFD_CLOEXEC)
	if err != nil {
		t.Fatal(err)
	}
	file := os.NewFile(uintptr(fd), "table")
	defer file.Close()
	var stat unix.Stat_t
	if file.Truncate(mebibyte) != nil || unix.Fstat(fd, &stat) != nil {
		t.Fatal("cannot prepare the segment")
	}
	globals := map[string]bool{}
	for _, importance := range []int32{0, 2} {
		command := subjectCommand(t, "start", "share="+strconv.Itoa(int(importance)))
		command.ExtraFiles = []*os.File{file}
		answer := newRecorder(t).dump(t, start(t, command).pid(), model.Light)
		view, _ := edgeFrom(t, answer, "table")
		global, claim := edgeFrom(t, answer, view)
		globals[global] = true
		if claim.Importance != importance || sizeOf(t, answer, global) != mebibyte {
			t.Errorf("%s claims %s by the edge %+v", view, global, claim)
		}
		if got, want := find(answer, view).Segment, (model.FileID{Device: stat.Dev, Inode: stat.Ino}); got != want {
			t.Errorf("the segment is %v, want %v", got, want)
		}
	}
	if len(globals) != 1 {
		t.Errorf("the processes name the segment differently: %v", globals)
	}
}

func TestTheHeapProfileFindsAKnownAllocation(t *testing.T) {
	t.Parallel()
	r, p := newRecorder(t), startSubject(t, "start", "hold=64", "gc")
	largest := func() model.Sample {
		profiles := r.dump(t, p.pid(), model.Detailed).Profiles
		if len(profiles) != 1 || profiles[0].Heap != "go" || profiles[0].Interval != 64<<10 {
			t.Fatalf("the profiles are %+v", profiles)
		}
		return slices.MaxFunc(profiles[0].Samples, func(a, b model.Sample) int { return int(a.LiveBytes() - b.LiveBytes()) })
	}
	first := largest()
	if names := first.Stack.Names(); !slices.Equal(names, []string{"runtime.main", "main.main", "main.take", "main.hold"}) {
		t.Errorf("the largest stack is %q", names)
	}
	// With about 1,000 samples, this is more than six standard deviations.
	if live := first.LiveBytes(); live < 51*mebibyte || live > 77*mebibyte {
		t.Errorf("it holds %d bytes, want about 64 MiB", live)
	}
	if largest().Stack != first.Stack {
		t.Error("the next dump has another pointer for the same stack")
	}
}

func TestMinimizeRunsTheHooksAndReturnsTheMemory(t *testing.T) {
	t.Parallel()
	r, p := newRecorder(t), startSubject(t, "start", "hold=64")
	if before := sizeOf(t, r.dump(t, p.pid(), model.Light), "go/heap"); before < 64*mebibyte {
		t.Fatalf("the heap starts at %d bytes", before)
	}
	if problems := r.Minimize(t.Context(), r.subject(p.pid()), source.Request{}); len(problems) > 0 {
		t.Fatal(problems)
	}
	after := r.dump(t, p.pid(), model.Light)
	if held := sizeOf(t, after, "go/heap") + sizeOf(t, after, "go/free"); held > 16*mebibyte {
		t.Errorf("the runtime still holds %d bytes", held)
	}
}

const pythonSubject = `
import os, sys, memcensus
client = memcensus.Client("script")
def fail(report): raise ValueError("no luck")
client.providers["pages"] = lambda r: r.node(("pages", memcensus.Private("a/b c")), 100, "malloc", files=3)
client.providers["broken"] = fail
client.providers["heap"] = lambda r: r.heap("arena", {"used": "objects"}, collected=True)
client.collection("sweep", 0.001, full=False)
with client.span("load"): client.mark("loaded")
print(flush=True)
if sys.stdin.readline() and os.fork() == 0:
    print(os.getpid(), flush=True)
sys.stdin.read()
`

func TestThePythonClientSpeaksTheProtocol(t *testing.T) {
	t.Parallel()
	launcher := newRecorder(t)
	command := exec.Command(testenv.Program(t, "python3"), "-B", "-c", pythonSubject)
	command.Env = append(launcher.Environ(os.Environ()), "PYTHONPATH="+testenv.Repo("examples", "python"))
	p := start(t, command)
	if _, err := p.input.Write([]byte("fork\n")); err != nil {
		t.Fatal(err)
	}
	child, _ := strconv.Atoi(p.readLine())

	for _, r := range []*recorder{launcher, newRecorder(t)} {
		for _, pid := range []int{p.pid(), child} {
			answer := r.ask(pid, timeout, source.Request{Detail: model.Detailed})
			page := find(answer, `pages/a\b c`)
			if page == nil || page.Size != model.Known(100) || page.PrivateElements != 0b10 || answer.Type != "script" {
				t.Fatalf("pid %d answered %+v", pid, answer)
			}
			if heap := answer.Heaps.Of("arena"); !heap.Collected || heap.ObjectsPath() != "arena/used" {
				t.Errorf("pid %d declared %+v", pid, answer.Heaps)
			}
			if len(answer.Problems) != 1 || !mentions(answer.Problems, `provider "broken" failed: ValueError('no luck')`) {
				t.Errorf("pid %d has the problems %v", pid, answer.Problems)
			}
			if problems := r.Minimize(t.Context(), r.subject(pid), source.Request{}); len(problems) > 0 {
				t.Errorf("pid %d: %v", pid, problems)
			}
		}
	}
	if events := launcher.eventsOf(p.pid(), model.EventGC); len(events) != 1 || events[0].Meaning != "" {
		t.Errorf("got the collections %v", events)
	}
	if marks, spans := launcher.namesOf(p.pid(), model.EventMark), launcher.namesOf(p.pid(), model.EventSpan); len(marks) != 1 || len(spans) != 1 {
		t.Errorf("got the marks %q and the spans %q", marks, spans)
	}
}
