package pprof

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/testenv"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func examples() []model.ProcessProfile {
	program := &model.Module{Path: "/opt/shop", BuildID: "abcd"}
	main := &model.Frame{Module: program, Address: 0x1100, Lines: []model.Line{
		{Function: "main", File: "shop.cc", Number: 9}, {Function: "shop::Cart::add", File: "cart.h", Number: 4},
	}}
	unnamed := &model.Frame{Module: &model.Module{Path: "/lib/libfoo.so"}, Address: 0x1234}
	whole := &model.Stack{Frames: []*model.Frame{main, unnamed}}
	cut := &model.Stack{Cut: true, Frames: []*model.Frame{{Address: 0x77}, main}}
	server := &model.ProcessInfo{ID: 1, Image: model.Image{PID: 41}, Name: "server"}
	// The same pid and name, before an exec.
	earlier := &model.ProcessInfo{ID: 2, Image: model.Image{PID: 41}, Name: "server", Exit: &model.Exit{}}
	return []model.ProcessProfile{
		{Proc: server, Profile: model.Profile{Heap: "malloc", Interval: 65536, Samples: []model.Sample{
			{Stack: whole, Thread: "io", AllocatedBytes: 900, AllocatedCount: 9, FreedBytes: 200, FreedCount: 2},
			{Stack: whole, Thread: "main", AllocatedBytes: 50, AllocatedCount: 1},
		}}},
		{Proc: server, Profile: model.Profile{Heap: "java", Samples: []model.Sample{
			{Stack: cut, Class: "byte[]", AllocatedBytes: 30, AllocatedCount: 3},
		}}},
		{Proc: earlier, Ended: true, Profile: model.Profile{Heap: "malloc", Samples: []model.Sample{
			{Stack: cut, AllocatedBytes: 4, AllocatedCount: 1},
		}}},
	}
}

func export(t testing.TB, profiles []model.ProcessProfile) []byte {
	var file bytes.Buffer
	must(t, Write(&file, profiles))
	return file.Bytes()
}

// load returns the recording in a file, and its profiles.
func load(t testing.TB, file []byte) (*model.Recording, []model.ProcessProfile) {
	t.Helper()
	recording, err := Read(bytes.NewReader(gunzip(t, file)))
	must(t, err)
	dump, err := recording.Load(0)
	must(t, err)
	var profiles []model.ProcessProfile
	for _, process := range dump.Processes {
		if process.Counters != (model.Counters{}) {
			t.Errorf("the kernel's counters are %+v, want them unknown", process.Counters)
		}
		for _, profile := range process.Profiles {
			profiles = append(profiles, model.ProcessProfile{Proc: recording.Proc(process.Proc), Profile: profile})
		}
	}
	for _, departure := range dump.Departed {
		for _, profile := range departure.Profiles {
			profiles = append(profiles, model.ProcessProfile{Proc: recording.Proc(departure.Proc), Ended: departure.Final, Profile: profile})
		}
	}
	return recording, profiles
}

func TestExportsRoundTrip(t *testing.T) {
	recording, got := load(t, export(t, examples()))
	if want := examples(); !reflect.DeepEqual(got, want) {
		t.Errorf("got\n%+v\nwant\n%+v", got, want)
	}
	if samples := got[0].Samples; samples[0].Stack != samples[1].Stack {
		t.Error("one stack has two pointers")
	}
	totals := recording.Dumps[0]
	if !recording.Complete() || totals.LiveHeap != model.Known(780) || totals.Processes != 1 || !totals.HasFinals {
		t.Errorf("the totals are %+v", totals)
	}
	if _, err := recording.Load(1); err == nil {
		t.Error("there is a second dump")
	}
}

func TestEmptyExportHasAnEmptyHeap(t *testing.T) {
	if recording, _ := load(t, export(t, nil)); recording.Dumps[0].LiveHeap != model.Known(0) {
		t.Errorf("the totals are %+v", recording.Dumps[0])
	}
}

func TestGoToolOpensExports(t *testing.T) {
	path := filepath.Join(t.TempDir(), "heap.pb.gz")
	must(t, os.WriteFile(path, export(t, examples()), 0o600))
	output, err := exec.Command(testenv.Program(t, "go"), "tool", "pprof", "-top", "-tagfocus=heap=malloc", path).CombinedOutput()
	must(t, err)
	for _, want := range []string{
		`Type: inuse_space`, `750B .* libfoo\.so\+0x1234`, `4B .* 754B .* shop::Cart::add \(inline\)`, `0 .* 4B .* \(cut\)`,
	} {
		if !regexp.MustCompile(want).Match(output) {
			t.Errorf("no %s in\n%s", want, output)
		}
	}
}

// fullDisk takes the gzip header, and fails when the data is flushed.
type fullDisk struct{ bytes int }

func (d *fullDisk) Write(data []byte) (int, error) {
	const gzipHeaderBytes = 10
	d.bytes += len(data)
	if d.bytes > gzipHeaderBytes {
		return 0, io.ErrShortWrite
	}
	return len(data), nil
}

func TestLateWriteErrorsAreReported(t *testing.T) {
	if err := Write(&fullDisk{}, examples()); !errors.Is(err, io.ErrShortWrite) {
		t.Fatalf("got %v", err)
	}
}
