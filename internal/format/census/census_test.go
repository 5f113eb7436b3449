package census

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/memcensus/memcensus/internal/format/census/censuspb"
	"github.com/memcensus/memcensus/internal/model"
)

var update = flag.Bool("update", false, "write testdata/v1.census if it does not exist")

// storage is a file in memory that can fill up.
type storage struct {
	data     []byte
	capacity int
}

var errFull = errors.New("full")

func (s *storage) Write(p []byte) (int, error) {
	if room := s.capacity - len(s.data); s.capacity > 0 && room < len(p) {
		s.data = append(s.data, p[:room]...)
		return room, errFull
	}
	s.data = append(s.data, p...)
	return len(p), nil
}

func (s *storage) ReadAt(p []byte, offset int64) (int, error) {
	return bytes.NewReader(s.data).ReadAt(p, offset)
}

func read(data []byte) (*model.Recording, error) {
	return Read(bytes.NewReader(data), int64(len(data)))
}

// filler gives every field of a value some content, so a field that the format
// forgets fails the round trip.
type filler struct {
	*rand.Rand
	serial uint32
}

func (f *filler) fill(v reflect.Value) {
	switch value := v.Addr().Interface().(type) {
	case *model.Amount:
		*value = []model.Amount{{}, model.Known(0), model.Known(-5), model.Known(f.Int64N(1 << 50))}[f.IntN(4)]
		return
	case *model.ProcessID:
		f.serial++
		*value = model.ProcessID(f.serial)
		return
	case *time.Time:
		*value = time.Unix(f.Int64N(1<<32), 0)
		return
	case *model.Detail:
		*value = model.Detail(f.IntN(3))
		return
	}
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(f.IntN(2) == 0)
	case reflect.Int, reflect.Int32:
		v.SetInt(f.Int64N(1 << 30))
	case reflect.Int64:
		v.SetInt(f.Int64() - 1<<62)
	case reflect.Uint8, reflect.Uint32, reflect.Uint64:
		v.SetUint(f.Uint64() >> (64 - v.Type().Bits()))
	case reflect.String:
		v.SetString(fmt.Sprint("text ", f.IntN(50)))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		f.fill(v.Elem())
	case reflect.Slice:
		if length := f.IntN(4); length > 0 {
			v.Set(reflect.MakeSlice(v.Type(), length, length))
			for i := range length {
				f.fill(v.Index(i))
			}
		}
	case reflect.Struct:
		for i := range v.NumField() {
			f.fill(v.Field(i))
		}
	}
}

func random[T any](f *filler) (value T) {
	f.fill(reflect.ValueOf(&value).Elem())
	return value
}

// evolve returns a dump that shares most of its rows with the one before.
func evolve(f *filler, before model.Dump) model.Dump {
	next := before
	next.Processes, next.Departed = slices.Clone(before.Processes), nil
	for i := range next.Processes {
		maps := slices.Clone(next.Processes[i].Maps)
		switch at := f.IntN(len(maps) + 1); {
		case at == len(maps) || f.IntN(2) == 0:
			maps = slices.Insert(maps, at, random[model.Mapping](f))
		case len(maps) > 1 && f.IntN(2) == 0:
			maps = slices.Delete(maps, at, at+1)
		default:
			maps[at].RSS++
			maps[0], maps[at] = maps[at], maps[0]
		}
		next.Processes[i].Maps = maps
	}
	return next
}

func randomRecording(seed uint64, dumpCount int) *model.Recording {
	f := &filler{Rand: rand.New(rand.NewPCG(seed, 0))}
	var memory model.Memory
	_ = memory.Begin(random[model.Info](f))
	var dump model.Dump
	for n := range dumpCount {
		dump = evolve(f, dump)
		if n%7 == 0 {
			dump = random[model.Dump](f)
		}
		totals := random[model.Totals](f)
		totals.Time = time.Duration(n) * time.Second
		dump.Time, dump.Trigger, dump.Detail, dump.Settled, dump.Partial = totals.Time, totals.Trigger, totals.Detail, totals.Settled, totals.Partial
		memory.Dump(new(dump), totals)
		proc := random[model.ProcessInfo](f)
		proc.Name = "not UTF-8 \xff"
		memory.Proc(proc)
		memory.Event(random[model.Event](f))
		memory.Poll(random[model.Poll](f))
	}
	_ = memory.End(new(random[model.End](f)))
	return &memory.Recording
}

// flushing writes a frame for each dump, as a live recorder does.
type flushing struct{ *Writer }

func (w flushing) Dump(dump *model.Dump, totals model.Totals) {
	w.Writer.Dump(dump, totals)
	_ = w.Flush()
}

func write(t testing.TB, recording *model.Recording) []byte {
	t.Helper()
	var file storage
	if err := recording.CopyTo(flushing{NewWriter(&file)}); err != nil {
		t.Fatal(err)
	}
	return file.data
}

// checkDumps checks that each dump of got is the dump of want with the same time.
func checkDumps(t *testing.T, got, want *model.Recording, order []int) {
	t.Helper()
	for _, n := range order {
		dump, err := got.Load(n)
		original, _ := want.Load(int(got.Dumps[n].Time / time.Second))
		if err != nil || !reflect.DeepEqual(dump, original) {
			t.Fatalf("dump %d is\n%+v, %v; want\n%+v", n, dump, err, original)
		}
	}
}

func upTo(n int) (numbers []int) {
	for i := range n {
		numbers = append(numbers, i)
	}
	return numbers
}

func TestEveryFieldSurvivesTheFileInAnyOrderOfReading(t *testing.T) {
	for seed, dumpCount := range []int{1, 20, segmentDumps + 30} {
		want := randomRecording(uint64(seed), dumpCount)
		got, err := read(write(t, want))
		if err != nil {
			t.Fatal(err)
		}
		checkDumps(t, got, want, slices.Concat(upTo(dumpCount), rand.New(rand.NewPCG(1, 1)).Perm(dumpCount)[:min(dumpCount, 20)]))
		got.Load, got.Detour, got.NewScanner, want.Load = nil, nil, nil, nil
		if !reflect.DeepEqual(got, want) {
			t.Errorf("the outline is\n%+v; want\n%+v", got, want)
		}
	}
}

func TestACutAtAnyByteGivesWhatIsIntact(t *testing.T) {
	want := randomRecording(3, 3)
	whole := write(t, want)
	dumpCount := 0
	for length := range whole {
		got, err := read(whole[:length])
		if (err != nil) != (length < headerSize) {
			t.Fatalf("cut at %d: %v", length, err)
		}
		if err != nil {
			continue
		}
		if got.Complete() || len(got.Warnings) == 0 || len(got.Dumps) < dumpCount {
			t.Fatalf("cut at %d: %+v", length, got)
		}
		if len(got.Dumps) > dumpCount {
			checkDumps(t, got, want, upTo(len(got.Dumps)))
		}
		dumpCount = len(got.Dumps)
	}
	if dumpCount != 3 {
		t.Errorf("without its last byte the file has %d dumps", dumpCount)
	}
}

func TestDamageStaysWithinItsSegment(t *testing.T) {
	want := randomRecording(4, segmentDumps+20)
	whole := write(t, want)
	frames, _, _ := scanFrames(bytes.NewReader(whole), int64(len(whole)))
	victim := frames[11] // the first has no dump
	start := int(victim.offset) - frameHeaderSize
	flip := func(at int) []byte {
		damaged := bytes.Clone(whole)
		damaged[at] ^= 0x10
		return damaged
	}
	for name, damaged := range map[string][]byte{
		"payload":       flip(int(victim.offset) + 5),
		"length":        flip(start + 14),
		"marker":        flip(start),
		"frame removed": slices.Delete(bytes.Clone(whole), start, int(victim.offset)+victim.length),
	} {
		got, err := read(damaged)
		if err != nil || got.Complete() || len(got.Dumps) != 10+20 || len(got.Events) != len(want.Events) {
			t.Fatalf("%s: %v; %d dumps, complete: %v", name, err, len(got.Dumps), got.Complete())
		}
		checkDumps(t, got, want, upTo(len(got.Dumps)))
	}
}

func TestAFullDiskSpoilsNothingThatWasWritten(t *testing.T) {
	want := randomRecording(5, 20)
	file := storage{capacity: len(write(t, want)) / 2}
	if err := want.CopyTo(flushing{NewWriter(&file)}); !errors.Is(err, errFull) {
		t.Fatalf("the error is %v", err)
	}
	got, err := read(file.data)
	if err != nil || len(got.Dumps) == 0 || got.Complete() {
		t.Fatalf("got %+v, %v", got, err)
	}
	checkDumps(t, got, want, upTo(len(got.Dumps)))
}

func TestUnchangedValuesAreLeftOut(t *testing.T) {
	dump := &model.Dump{Processes: []model.ProcessSample{{Proc: 1, Maps: make([]model.Mapping, 5000)}}}
	f := &filler{Rand: rand.New(rand.NewPCG(6, 0))}
	for i := range dump.Processes[0].Maps {
		dump.Processes[0].Maps[i] = random[model.Mapping](f)
	}
	var file storage
	writer := flushing{NewWriter(&file)}
	_ = writer.Begin(model.Info{})
	writer.Dump(dump, model.Totals{})
	first := len(file.data)
	dump.Processes[0].Maps[2500].RSS++
	writer.Dump(dump, model.Totals{})
	if second := len(file.data) - first; second > 100 {
		t.Errorf("one changed value took %d bytes", second)
	}
}

func TestANewerVersionIsNamed(t *testing.T) {
	data := write(t, randomRecording(7, 1))
	data[len(magic)] = 2
	if _, err := read(data); err == nil || !strings.Contains(err.Error(), "install a newer one") {
		t.Errorf("got %v", err)
	}
}

// The stored file is what the first release wrote. Every later one must read it.
func TestVersion1StaysReadable(t *testing.T) {
	const path, description = "testdata/v1.census", "testdata/v1.txt"
	describe := func(data []byte) string {
		recording, err := read(data)
		if err != nil {
			t.Fatal(err)
		}
		var values []any
		for n := range recording.Dumps {
			dump, err := recording.Load(n)
			if err != nil {
				t.Fatal(err)
			}
			for _, p := range dump.Processes {
				values = append(values, n, recording.Dumps[n].Footprint, p.Proc, p.RSS, p.BorneByOthers, len(p.Edges), "\n")
				for _, m := range p.Maps {
					values = append(values, m.Start, m.Path, m.PSS, m.SwapPSS, "\n")
				}
				for _, node := range p.Nodes {
					values = append(values, node.ID, node.Path, node.Size, node.Entries, node.Ranges, "\n")
				}
				for _, profile := range p.Profiles {
					for _, sample := range profile.Samples {
						values = append(values, sample.Stack.Names(), sample.LiveBytes(), sample.Reporters, "\n")
					}
				}
			}
		}
		return fmt.Sprintln(append(values, recording.Complete(), len(recording.Procs), len(recording.Events), recording.Polls)...)
	}
	if _, err := os.Stat(path); *update && err != nil {
		data := write(t, randomRecording(8, 9))
		_, _ = os.WriteFile(path, data, 0o644), os.WriteFile(description, []byte(describe(data)), 0o644)
	}
	data, _ := os.ReadFile(path)
	if want, _ := os.ReadFile(description); describe(data) != string(want) {
		t.Errorf("%s now reads as\n%s", path, describe(data))
	}
}

func loadAll(data []byte) {
	if recording, err := read(data); err == nil {
		scan := recording.Scanner()
		for n := range recording.Dumps {
			_, _ = recording.Load(n)
			_, _ = scan(n)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add(write(f, randomRecording(9, 2)))
	f.Fuzz(func(_ *testing.T, data []byte) { loadAll(data) })
}

// The checksums keep FuzzFile out of the frames, so this one puts its input inside one.
func FuzzFrame(f *testing.F) {
	whole := write(f, randomRecording(10, 2))
	frames, _, _ := scanFrames(bytes.NewReader(whole), int64(len(whole)))
	var merged censuspb.Frame
	for _, found := range frames[:3] {
		var content censuspb.Frame
		if err := found.decode(bytes.NewReader(whole), &content); err != nil {
			f.Fatal(err)
		}
		proto.Merge(&merged, &content)
	}
	seed, _ := proto.Marshal(&merged)
	f.Add(seed)
	f.Fuzz(func(_ *testing.T, payload []byte) {
		var content censuspb.Frame
		if proto.Unmarshal(payload, &content) != nil {
			return
		}
		if data, err := encodeFrame(0, 0, &content); err == nil {
			loadAll(append(fileHeader(), data...))
		}
	})
}
