package pprof

import (
	"bytes"
	"compress/gzip"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	runtimepprof "runtime/pprof"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/testenv"
)

// under adds up the samples that pass through a function.
func under(profile model.ProcessProfile, function string) (sum model.Sample) {
	for _, sample := range profile.Samples {
		if slices.Contains(sample.Stack.Names(), function) {
			sum.AllocatedBytes += sample.AllocatedBytes
			sum.AllocatedCount += sample.AllocatedCount
			sum.FreedBytes += sample.FreedBytes
			sum.FreedCount += sample.FreedCount
		}
	}
	return sum
}

func gunzip(t testing.TB, file []byte) []byte {
	reader, err := gzip.NewReader(bytes.NewReader(file))
	if err != nil {
		return file
	}
	plain, err := io.ReadAll(reader)
	must(t, err)
	return plain
}

func sniffs(t testing.TB, file []byte) bool {
	plain := gunzip(t, file)
	return Sniff(plain[:min(len(plain), 4<<10)])
}

var hoard [2][]byte

// The blocks are so large that sampling cannot miss them.
//
//go:noinline
func fillHoard() {
	for i := range hoard {
		hoard[i] = make([]byte, 16<<20<<i)
	}
}

func TestGoProfiles(t *testing.T) {
	fillHoard()
	defer clear(hoard[:])
	runtime.GC()
	for _, debug := range []int{0, 1} {
		var file bytes.Buffer
		must(t, runtimepprof.Lookup("heap").WriteTo(&file, debug))
		if !sniffs(t, file.Bytes()) {
			t.Errorf("debug=%d is not recognised", debug)
		}
		recording, profiles := load(t, file.Bytes())
		if !recording.Complete() {
			t.Errorf("debug=%d: %q", debug, recording.Warnings)
		}
		got := under(profiles[0], "github.com/memcensus/memcensus/internal/format/pprof.fillHoard")
		if got.LiveBytes() != 48<<20 || got.LiveCount() != 2 || profiles[0].Heap != "go" || profiles[0].Interval != 512<<10 {
			t.Errorf("debug=%d: heap %s, sampled every %d, has %+v", debug, profiles[0].Heap, profiles[0].Interval, got)
		}
	}
}

func TestAllocatorsTextProfilesGetNames(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("preloads ELF libraries")
	}
	for library, setting := range map[string]string{
		"libjemalloc.so.2": "MALLOC_CONF=prof:true,prof_final:true,prof_accum:true,lg_prof_sample:0,prof_prefix:out",
		"libtcmalloc.so.4": "HEAPPROFILE=out",
	} {
		t.Run(library, func(t *testing.T) {
			installed, _ := filepath.Glob("/usr/lib/*/" + library)
			if len(installed) == 0 {
				testenv.Unavailable(t, "needs %s", library)
			}
			// Without PIE, an offset in the file is far from its address.
			dir := t.TempDir()
			command := exec.Command(testenv.CompileC(t, dir, "testdata/hoard.c", "-no-pie"))
			command.Dir, command.Env = dir, []string{"LD_PRELOAD=" + installed[0], setting}
			must(t, command.Run())
			written, _ := filepath.Glob(filepath.Join(dir, "out*.heap"))
			if len(written) != 1 {
				t.Fatalf("it wrote %q", written)
			}
			file, err := os.ReadFile(written[0])
			must(t, err)
			fromWindows := append([]byte("\uFEFF"), bytes.ReplaceAll(file, []byte("\n"), []byte("\r\n"))...)
			for _, file := range [][]byte{file, fromWindows, bytes.ReplaceAll(file, []byte("\n"), []byte("\r"))} {
				recording, profiles := load(t, file)
				kept, churned := under(profiles[0], "keep"), under(profiles[0], "churn")
				if !sniffs(t, file) || !recording.Complete() || profiles[0].Proc.Name != "hoard" || profiles[0].Heap != "malloc" ||
					kept.LiveBytes() != 10<<20 || kept.LiveCount() != 10 || churned.FreedBytes != 5<<20 || churned.LiveBytes() != 0 {
					t.Errorf("%s kept %+v and churned %+v", profiles[0].Proc.Name, kept, churned)
				}
			}
		})
	}
}

func TestFramesOfAbsentFilesShowTheirOffset(t *testing.T) {
	_, profiles := load(t, []byte(`heap profile: 1: 8 [1: 8] @ heapprofile
1: 8 [1: 8] @ 0x7001235

MAPPED_LIBRARIES:
07001000-07002000 r-xp 00003000 00:00 1 /absent/libfoo.so
`))
	if got := under(profiles[0], "libfoo.so+0x3234"); got.LiveBytes() != 8 {
		t.Errorf("the stack is %q", profiles[0].Samples[0].Stack.Names())
	}
}

func TestTextCutAtALineIsIncomplete(t *testing.T) {
	recording, _ := load(t, []byte("heap profile: 2: 16 [2: 16] @ heapprofile\n1: 8 [1: 8] @ 0x11\n"))
	if recording.Complete() || recording.Dumps[0].LiveHeap != model.Known(8) {
		t.Errorf("warnings %q, totals %+v", recording.Warnings, recording.Dumps[0])
	}
}

type zeros struct{}

func (zeros) Read(buffer []byte) (int, error) {
	clear(buffer)
	return len(buffer), nil
}

func TestRefusalsNameTheirCause(t *testing.T) {
	var cpu, goroutines bytes.Buffer
	must(t, runtimepprof.StartCPUProfile(&cpu))
	runtimepprof.StopCPUProfile()
	must(t, runtimepprof.Lookup("goroutine").WriteTo(&goroutines, 0))
	if !sniffs(t, cpu.Bytes()) {
		t.Error("a CPU profile is not recognised, so its user would not get the message")
	}
	packed := export(t, examples())
	plain := gunzip(t, packed)
	huge := examples()
	huge[0].Samples[0].AllocatedBytes = math.MaxInt64
	unpacking := func(packed io.Reader) io.Reader {
		reader, err := gzip.NewReader(packed)
		must(t, err)
		return reader
	}

	for _, test := range []struct {
		input io.Reader
		want  string
	}{
		{unpacking(&cpu), `measures "cpu", not the heap in use; take a heap profile`},
		{bytes.NewReader(binaryCPUHeader), `measures "cpu"`},
		{unpacking(&goroutines), `measures "goroutine"`},
		{strings.NewReader(""), "not a pprof profile"},
		{strings.NewReader("<html>"), "not a pprof profile"},
		{unpacking(bytes.NewReader(packed[:len(packed)/2])), "cut short"},
		{bytes.NewReader(plain[:len(plain)/2]), "cut short"},
		{strings.NewReader("heap profile: 1: 8 [1: 8] @ heapprofile\n1: 8 [1"), "cut short"},
		{strings.NewReader("heap_v2/1\n"), "cut short"},
		{unpacking(bytes.NewReader(export(t, huge))), "over 2 EiB"},
		{zeros{}, "limit of 128 MiB"},
		{bytes.NewReader(append(plain, strings.Repeat("\x12\x00", MaxRecords)...)), "limit of 4000000 records"},
	} {
		if _, err := Read(test.input); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %s", err, test.want)
		}
	}
}

func TestOtherFormatsAreNotClaimed(t *testing.T) {
	for name, head := range map[string]string{
		"empty":                   "",
		"JSON":                    "\n{\"traceEvents\":[]}",
		"HPROF":                   "JAVA PROFILE 1.0.2\x00",
		"Perfetto":                "\x0a\x04\x40\x01\x50\x01",
		"Perfetto, empty packet":  "\x0a\x00\x0a\x02\x40\x01",
		"Perfetto, a long packet": "\x0a\xff\x7f\x32\x00",
		"text":                    "2 heap profiles\n",
	} {
		if Sniff([]byte(head)) {
			t.Errorf("%s passes for pprof", name)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(gunzip(f, export(f, examples())))
	f.Add([]byte("heap profile: 1: 8 [2: 16] @ heap/2\n1: 8 [2: 16] @ 0x11\n#\t0x10\tmain.f+0x1\t/a.go:3\n"))
	f.Add([]byte("heap_v2/1\n  t*: 1: 8 [0: 0]\n@ 0x11\n  t*: 1: 8 [0: 0]\n"))
	f.Fuzz(func(t *testing.T, file []byte) {
		if _, err := Read(bytes.NewReader(file)); err != nil {
			return
		}
		first, profiles := load(t, file)
		again, _ := load(t, export(t, profiles))
		if before, after := first.Dumps[0].LiveHeap, again.Dumps[0].LiveHeap; before.OrZero() != after.OrZero() {
			t.Errorf("%v live bytes became %v in the export", before, after)
		}
	})
}
