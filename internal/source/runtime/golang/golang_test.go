package golang

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/symbol/gotable"
	"github.com/memcensus/memcensus/internal/testenv"
)

func TestOnlyReleasesWithAKnownLayoutAreRead(t *testing.T) {
	for version, want := range map[string]bool{
		"go1.19": true, "go1.27.3": true, "go1.26.8": true, "go1.26rc2": true, "go1.25.1 X:nodwarf5": true, "go1.26.0-X:jsonv2": true, "go1.22.9 (Red Hat 1.22.9-2)": true,
		"go1.18.10": false, "go1.28.0": false, "go1.260": false, "go2.26": false, "devel go1.26-abcdef": false, "go1.26-devel_abcdef": false, "": false,
	} {
		if _, err := releaseOf(version); (err == nil) != want {
			t.Errorf("%q gave %v", version, err)
		}
	}
}

// The symbols are the truth here. No arm64 program is run.
func TestTheProfilersVariablesAreFoundInTheCode(t *testing.T) {
	testenv.Long(t, "it builds a program for two processors")
	for _, architecture := range []string{"amd64", "arm64"} {
		path := filepath.Join(t.TempDir(), "plain")
		build := exec.Command("go", "-C", testenv.Repo("test", "golang", "testdata"), "build", "-o", path, "./plain")
		build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+architecture)
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		data, _ := os.ReadFile(path)
		file, fileErr := elf.NewFile(bytes.NewReader(data))
		e, err := readExecutable(bytes.NewReader(data))
		if err := errors.Join(fileErr, err); err != nil {
			t.Fatal(err)
		}
		symbols, _ := file.Symbols()
		at := map[string]uint64{}
		for _, symbol := range symbols {
			at[strings.TrimPrefix(symbol.Name, "runtime.")] = symbol.Value
		}
		image := e.image(bytes.NewReader(data))
		table := gotable.New(image, gotable.Location{Header: file.Section(".gopclntab").Addr, Text: at["text"]})
		got, _ := findProfiler(e.machine, image, table, &landmarks{bss: span{at["bss"], at["ebss"]}, plainData: span{at["noptrdata"], at["enoptrdata"]}})
		if want := (profilerVariables{at["mbuckets"], at["MemProfileRate"]}); got != want || want.rate == 0 {
			t.Errorf("%s: got %x, want %x", architecture, got, want)
		}
	}
}

func wordsOf(values ...uint64) (w words) {
	for _, value := range values {
		w = binary.LittleEndian.AppendUint64(w, value)
	}
	return w
}

func TestCollectionsThatTheRuntimeForgotAreCounted(t *testing.T) {
	start := time.Now().Add(-time.Hour)
	after := func(collections uint32) *counters {
		system := make([]uint64, collectionCount)
		for n := range collections {
			system[pauseEnds+n%rememberedPauses] = uint64(start.Add(time.Duration(n+1) * time.Second).UnixNano())
		}
		return &counters{collections: collections, system: wordsOf(system...)}
	}
	var log collectionLog
	first, second, third := log.advance(after(10), start), log.advance(after(10), start), log.advance(after(1000), start)
	if len(first) != 10 || len(second) != 0 || len(third) != 256 {
		t.Fatalf("got %d, %d and %d events", len(first), len(second), len(third))
	}
	if third[254].Time != 1000*time.Second || third[255].Name != "go: 735 earlier collections were missed" {
		t.Errorf("the last events are %+v", third[254:])
	}
}

// bucketAfterOneWord is memory with a sound bucket at the address 8.
func bucketAfterOneWord(next uint64) words {
	return wordsOf(0, 0, next, heapBucket, runtimeHash(wordsOf(100), 16), 16, 1, 100, 3, 1, 48, 16)
}

func bareFrame(address uint64) *model.Frame { return &model.Frame{Address: address} }

func TestAListOfBucketsThatLoopsIsRefused(t *testing.T) {
	for next, want := range map[uint64]error{0: nil, 8: errUnrecognized} {
		m := reader{t.Context(), bytes.NewReader(bucketAfterOneWord(next))}
		if err := new(profileReader).addBuckets(m, 8, bareFrame); !errors.Is(err, want) {
			t.Errorf("with the next bucket at %d, got %v", next, err)
		}
	}
}

// A program can put anything into its file and its memory.
func FuzzFileAndMemory(f *testing.F) {
	f.Add([]byte(bucketAfterOneWord(0)))
	f.Add([]byte(wordsOf(0x0801_0000_ffff_fff1, 1, 0, 0, 72, 72, 72, 72, 72, 16<<32, 64, 0, 0, 1<<32, 1, 0, 0, 0)))
	f.Add([]byte("\x7fELF\x02\x01\x01" + strings.Repeat("\x00", 57)))
	f.Fuzz(func(t *testing.T, data []byte) {
		source := newBlockCache(bytes.NewReader(data))
		_, _ = readExecutable(source)
		if table := gotable.New(source, gotable.Location{}); table != nil {
			table.Line(8)
			findProfiler(elf.EM_AARCH64, source, table, &landmarks{})
		}
		m := reader{t.Context(), source}
		var profile profileReader
		if profile.addBuckets(m, 8, bareFrame) == nil {
			samples, _ := profile.samples(m, 512, 2, 1)
			for _, s := range samples {
				if s.LiveBytes() < 0 || s.FreedBytes < 0 {
					t.Errorf("got %+v", s)
				}
			}
		}
		r, _ := releaseOf("go1.26")
		memstats := make(words, wordSize*(r.systemCounters()+collectionCount+1))
		copy(memstats, data)
		if c, sound := parseCounters(&r, memstats); sound {
			new(collectionLog).advance(&c, time.Time{})
		}
		parseRanges(memstats[:64], 0)
	})
}
