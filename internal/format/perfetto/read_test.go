package perfetto

import (
	"bytes"
	"compress/zlib"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/format/trace"
	"github.com/memcensus/memcensus/internal/model"
)

// m encodes pairs of a field's number and its value. The tests spell the schema's numbers
// out, so that they check the reader's.
func m(pairs ...any) (data []byte) {
	for ; len(pairs) > 0; pairs = pairs[2:] {
		field := protowire.Number(pairs[0].(int))
		switch value := pairs[1].(type) {
		case int:
			data = protowire.AppendVarint(protowire.AppendTag(data, field, protowire.VarintType), uint64(value))
		case string:
			data = protowire.AppendString(protowire.AppendTag(data, field, protowire.BytesType), value)
		default:
			data = protowire.AppendBytes(protowire.AppendTag(data, field, protowire.BytesType), value.([]byte))
		}
	}
	return data
}

func packet(pairs ...any) []byte { return m(1, m(pairs...)) }

func stats(at, pid, privateKiB int) []byte { return packet(8, at, 9, m(1, m(1, pid, 13, privateKiB))) }

func graph(at, pid, size int) []byte {
	return packet(8, at, 73, m(2, 1, 3, m(1, pid, 2, m(1, pid, 2, "v8", 4, size))))
}

// loadAll also checks that the outline agrees with the dumps.
func loadAll(t testing.TB, packets ...[]byte) (*model.Recording, []*model.Dump) {
	t.Helper()
	data := slices.Concat(packets...)
	recording, err := Decode(data)
	if err != nil || !Sniff(data[:min(len(data), 4096)]) {
		t.Fatalf("not recognised, or not read: %v", err)
	}
	var dumps []*model.Dump
	for n, totals := range recording.Dumps {
		dump, err := recording.Load(n)
		if err != nil || footprint.Summarize(dump) != totals {
			t.Fatalf("dump %d (%v) does not have the totals %+v", n, err, totals)
		}
		dumps = append(dumps, dump)
	}
	return recording, dumps
}

func TestCompressedPacketsAreRead(t *testing.T) {
	var deflated bytes.Buffer
	w := zlib.NewWriter(&deflated)
	_, _ = w.Write(slices.Concat(stats(1, 7, 10), stats(2, 7, 20), graph(1, 7, 100)))
	_ = w.Close()
	encoder, _ := zstd.NewWriter(nil)
	recording, dumps := loadAll(t, packet(50, deflated.Bytes()), packet(133, encoder.EncodeAll(graph(2, 7, 200), nil)))
	for n, dump := range dumps {
		if p := dump.Processes[0]; p.StandIn.OrZero() != int64(n+1)*10<<10 || p.Nodes[0].Size.OrZero() != int64(n+1)*100 {
			t.Errorf("dump %d has %+v", n, p)
		}
	}
	if len(dumps) != 2 || !recording.Complete() {
		t.Errorf("got %d dumps and the warnings %q", len(dumps), recording.Warnings)
	}
}

func TestAProcessThatHangsOrCrashesIsNamedAndTheRestStands(t *testing.T) {
	recording, dumps := loadAll(t, stats(1, 7, 10), graph(1, 7, 100), stats(1, 8, 20), graph(1, 9, 100))
	fine, hung, crashed := dumps[0].Processes[0], dumps[0].Processes[1], dumps[0].Processes[2]
	if len(fine.Problems) != 0 || len(hung.Problems) != 1 || !strings.Contains(crashed.Missing, "crashed") {
		t.Errorf("got %v, %v and %q", fine.Problems, hung.Problems, crashed.Missing)
	}
	if totals := recording.Dumps[0]; totals.Footprint != 30<<10 || totals.Missing != 2 || !totals.LowerBound {
		t.Errorf("got %+v", totals)
	}
}

func TestImpossibleAmountsAreFlaggedAndKept(t *testing.T) {
	_, dumps := loadAll(t, stats(1, 7, -4), graph(1, 7, -100))
	p := dumps[0].Processes[0]
	if len(p.Problems) != 1 || p.RSSAnon.OrZero() != -4096 || p.Nodes[0].Entries[0].Text != "-100" {
		t.Errorf("got %+v", p)
	}
	if problems := ownership.Resolve(dumps[0].Processes).Problems; len(problems[1]) != 1 {
		t.Errorf("got the problems %v", problems)
	}
}

func TestATraceWithoutDumpsNamesTheCategory(t *testing.T) {
	systemPoll := packet(8, 5, 9, m(1, m(1, 7, 4, 100)))
	cpuSample := packet(8, 6, 135, m(1, m(2, 7), 9, m(2, "cycles", 3, 2), 11, 1))
	if _, err := Decode(slices.Concat(systemPoll, cpuSample)); !errors.Is(err, trace.ErrNoDumps) || !strings.Contains(err.Error(), "disabled-by-default-memory-infra") {
		t.Errorf("got %v", err)
	}
}

func TestADamagedPacketCostsOnlyItself(t *testing.T) {
	recording, dumps := loadAll(t, stats(1, 7, 10), packet(8, 1, 60, "\x0f"), stats(2, 7, 10))
	if len(dumps) != 2 || len(recording.Warnings) != 1 {
		t.Errorf("got %d dumps and the warnings %q", len(dumps), recording.Warnings)
	}
}

func TestPackedMappingsAreRead(t *testing.T) {
	_, dumps := loadAll(t, packet(8, 1, 68, m(1, 7, 3, m(1, "[heap]", 1, "/lib/a.so", 2, []byte{1, 0}, 5, []byte{8, 12}, 13, []byte{4, 12}))))
	if p := dumps[0].Processes[0]; p.Maps[0].Path != "/lib/a.so" || p.PSS.OrZero() != 16<<10 || p.StandIn.OrZero() != 12<<10 {
		t.Errorf("got %+v", p)
	}
}

var heapprofdTrace = [][]byte{
	packet(6, m(1, m(1, 6, 2, int(100*time.Second)), 1, m(1, 4, 2, int(40*time.Second)))),
	packet(2, m(1, m(1, 7, 2, 1, 3, "com.example.app"))),
	packet(10, 2, 13, 1, 37, m(6, 1, 5, m(1, 7, 9, int(41*time.Second), 11, "libc.malloc", 12, 4096, 2, m(1, 1, 2, 900, 3, 100, 5, 9, 6, 1)))),
	// The ids are defined after their first use.
	packet(10, 2, 12, m(
		5, m(1, 1, 2, "_ZN3app4LoadEv"), 16, m(1, 1, 2, "\xab\xcd"), 17, m(1, 1, 2, "system"), 17, m(1, 2, 2, "libapp.so"),
		19, m(1, 1, 2, 1, 7, 1, 7, 2), 6, m(1, 1, 2, 1, 3, 1, 4, 0x10), 6, m(1, 2, 3, 1, 4, 0x20),
		7, m(1, 1, 2, []byte{1, 2}), 7, m(1, 2, 2, 1),
	), 37, m(5, m(1, 7, 9, int(41*time.Second), 11, "libc.malloc", 7, 1, 2, m(1, 2, 2, 50, 5, 1)))),
	// Android 10 has the tables in the profile, and here the same ids mean something else.
	packet(10, 2, 13, 1, 8, int(105*time.Second), 37, m(1, m(1, 1, 2, "main"), 2, m(1, 1, 2, 1), 3, m(1, 1, 2, 1), 5, m(1, 7, 2, m(1, 1, 2, 70, 5, 1)))),
	packet(61, m(1, "/system/libapp.so", 2, "\xab\xcd", 3, m(1, 0x20, 2, m(1, "inlined"), 2, m(1, "outer", 2, "a.cc", 3, 12)))),
}

func liveBytes(dump *model.Dump) map[string]int64 {
	live := map[string]int64{}
	for _, profile := range dump.Processes[0].Profiles {
		for _, sample := range profile.Samples {
			live[profile.Heap+": "+strings.Join(sample.Stack.Names(), " ")] += sample.LiveBytes()
		}
	}
	return live
}

func TestHeapprofdsProfilesAreRead(t *testing.T) {
	recording, dumps := loadAll(t, heapprofdTrace...)
	want := []map[string]int64{{"malloc: app::Load outer inlined": 800, "malloc: app::Load": 50}, {"malloc: main": 70}}
	if len(dumps) != 2 || !reflect.DeepEqual([]map[string]int64{liveBytes(dumps[0]), liveBytes(dumps[1])}, want) {
		t.Fatalf("got %d dumps, the first with %v", len(dumps), liveBytes(dumps[0]))
	}
	p := dumps[0].Processes[0]
	module := *p.Profiles[0].Samples[0].Stack.Frames[0].Module
	if module != (model.Module{Path: "/system/libapp.so", BuildID: "abcd"}) || p.Profiles[0].Interval != 4096 || len(p.Problems) != 1 {
		t.Errorf("got %+v in %+v", module, p.Report)
	}
	if name := recording.Proc(1).Name; name != "com.example.app" || dumps[0].Time != time.Second || dumps[1].Time != 5*time.Second {
		t.Errorf("got %s at %s and %s", name, dumps[0].Time, dumps[1].Time)
	}

	recording, dumps = loadAll(t, slices.Concat(heapprofdTrace...), packet(10, 3, 37, m(6, 1, 5, m(1, 7, 9, int(50*time.Second)))))
	if len(dumps) != 2 || recording.Complete() {
		t.Errorf("an unfinished profile gave %d dumps and the warnings %q", len(dumps), recording.Warnings)
	}
}

func TestChromiumsBuildIDBecomesTheStartOfTheELFFiles(t *testing.T) {
	// readelf gives c1eed518a5d923b81e414a11356b65eb40014264 for the browser that wrote this.
	if got := buildID("18D5EEC1D9A5B8231E414A11356B65EB0"); got != "c1eed518a5d923b81e414a11356b65eb" {
		t.Errorf("got %s", got)
	}
}

var eventTrace = [][]byte{
	packet(6, m(1, m(1, 6, 2, 9_000_000), 1, m(1, 3, 2, 1_000_000))),
	packet(10, 2, 13, 1, 59, m(58, 64, 11, m(11, 51)), 6, m(1, m(1, 3, 2, 2_000_000), 1, m(1, 64, 2, 2000, 3, 1, 4, 1000))),
	packet(10, 2, 60, m(1, 50, 3, m(1, 7, 6, "Renderer", 8, "Subframe: http://b/", 8, "Shop"), 6, m(1, 2))),
	packet(10, 2, 60, m(1, 51, 5, 50)),
	packet(10, 2, 8, 1000, 12, m(1, m(1, 1, 2, "blink.user_timing"), 2, m(1, 1, 2, "checkout")), 11, m(9, 3, 3, 1, 10, 1)),
	packet(10, 2, 8, 1000, 11, m(9, 1, 22, "v8", 23, "MajorGC")),
	packet(10, 2, 8, 1000, 11, m(9, 1, 22, "v8", 23, "Sweep")),
	packet(10, 2, 8, 1000, 11, m(9, 2)),
	packet(10, 2, 8, 1000, 11, m(9, 2)),
	packet(10, 3, 8, 9_000_000, 58, 3, 9, m(1, m(1, 7, 13, 1))),
}

func TestMarksAndCollectionsAreKeptOnTheDumpsClock(t *testing.T) {
	recording, dumps := loadAll(t, eventTrace...)
	want := []model.Event{
		{Time: 2 * time.Millisecond, Proc: 1, Kind: model.EventMark, Name: "checkout"},
		{Time: 3 * time.Millisecond, Duration: 3 * time.Millisecond, Proc: 1, Kind: model.EventGC, Name: "MajorGC", Meaning: model.FullCollection},
	}
	if !reflect.DeepEqual(recording.Events, want) || dumps[0].Time != 8*time.Millisecond {
		t.Errorf("got %+v, and the dump at %s", recording.Events, dumps[0].Time)
	}
	if label := recording.Proc(1).Label(); label != "Renderer (pid 7) Shop" {
		t.Errorf("got %q", label)
	}
}

func TestACommandLineIsNoName(t *testing.T) {
	const line = "/usr/lib/chromium/chromium --type=renderer --user-data-dir=/home/a"
	recording, _ := loadAll(t, packet(6, m(1, m(1, 6, 2, 1))), packet(60, m(1, 50, 3, m(1, 7, 6, line))), stats(9, 7, 10))
	if proc := recording.Proc(1); proc.Name != "Renderer" || len(proc.Args) != 3 || proc.Start != 0 {
		t.Errorf("got %+v", proc)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(slices.Concat(heapprofdTrace...))
	f.Add(slices.Concat(eventTrace...))
	f.Add(slices.Concat(stats(1, 7, 10), graph(1, 7, 100), packet(8, 1, 68, m(1, 7, 2, m(5, "/memfd:a", 10, 134, 15, 4)))))
	f.Add(packet(8, 6, 12, m(50, m(1, 1, 2, "malloc", 3, 4)), 135, m(1, m(2, 7), 10, 1, 11, 4096)))
	f.Fuzz(func(t *testing.T, data []byte) {
		Sniff(data)
		recording, err := Decode(data)
		if err != nil {
			return
		}
		if err := recording.CopyTo(NewWriter(&bytes.Buffer{})); err != nil {
			t.Fatal(err)
		}
	})
}
