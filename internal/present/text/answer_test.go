package text

import (
	"flag"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/prose"
	"github.com/memcensus/memcensus/internal/table"
)

var updateAnswer = flag.Bool("update-answer", false, "rewrite testdata/answer.txt")

// growingServer is a recording of a server whose three workers grow, and one of
// which cannot be read.
func growingServer() *model.Recording {
	size := func(mib int64) model.Amount { return model.Known(mib << 20) }
	var memory model.Memory
	_ = memory.Begin(model.Info{Target: "100", PollInterval: 20 * time.Millisecond})
	for id := range model.ProcessID(4) {
		memory.Proc(model.ProcessInfo{ID: id + 1, Parent: min(id, 1), Name: "shop\x1b[2J", Image: model.Image{PID: 100 + int(id)}})
	}
	for step, heap := range []int64{20, 60, 100, 40} {
		dump := &model.Dump{
			Time: time.Duration(step) * 20 * time.Second, Detail: model.Detailed, Settled: true,
			Objects: []model.Object{{ID: 1, Name: "anonymous", Counted: true}},
			Cgroup:  &model.Cgroup{Usage: size(500), Limit: size(1024), Cache: size(120)},
		}
		for id, bytes := range []int64{8, heap, heap} {
			p := model.ProcessSample{Proc: model.ProcessID(id + 1), Holdings: []model.Holding{{Object: 1, PSS: 16 << 20}}}
			p.RSS, p.PSSAnon, p.Anonymous, p.PSSFile, p.PageTables = size(bytes+60), size(bytes), size(bytes), size(4), model.Known(300<<10)
			p.Maps = []model.Mapping{{Category: "malloc", RSS: bytes << 20, Anonymous: bytes << 20, PSS: bytes << 20}}
			dump.Processes = append(dump.Processes, p)
		}
		dump.Processes = append(dump.Processes, model.ProcessSample{Proc: 4, Missing: "permission denied", Counters: model.Counters{RSS: size(30), RSSAnon: size(25)}})
		memory.Dump(dump, footprint.Summarize(dump))
	}
	_ = memory.End(&model.End{Time: 80 * time.Second, RecorderCPU: 90 * time.Millisecond, RecorderPeakRSS: size(15)})
	return &memory.Recording
}

func TestTheAnswerReadsAsItShouldAt80Columns(t *testing.T) {
	answer, err := prose.Narrate(explain.Query{Recording: growingServer(), At: explain.AtPeak})
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	if err := WriteAnswer(&got, answer, false, "memcensus report shop.census"); err != nil {
		t.Fatal(err)
	}
	if *updateAnswer {
		_ = os.WriteFile("testdata/answer.txt", []byte(got.String()), 0o644)
	}
	if want, _ := os.ReadFile("testdata/answer.txt"); got.String() != string(want) {
		t.Errorf("the answer is now\n%s", got.String())
	}
	for line := range strings.Lines(got.String()) {
		if utf8.RuneCountInString(line) > Width+1 {
			t.Errorf("too wide: %s", line)
		}
	}
}

func TestAtPicksDumps(t *testing.T) {
	for at, want := range map[explain.At]string{"peak": "2", "first": "0", "last": "3", "1": "1", "all": "0123"} {
		got := ""
		for row := range table.Build("processes", explain.Query{Recording: growingServer(), At: at, PID: 101}).Rows {
			got += Cell(table.ID, row[0])
		}
		if got != want {
			t.Errorf("--at %s picks the dumps %s", at, got)
		}
	}
}

func TestCellsStayDataInEveryFormat(t *testing.T) {
	cells := []any{nil, int64(-1536), "=cmd()", "a,\"b\"\n\u202e\u009b\xff"}
	data := table.New("data", []table.Field[any]{
		table.Of("n", table.ID, func(any) any { return int64(1) }),
		table.Of("cell", table.Bytes, func(cell any) any { return cell }),
	}, table.Records(cells))
	for format, want := range map[Format]string{
		CSV: "n,cell\n1,\n1,-1536\n1,'=cmd()\n" + `1,"a,""b""\n\u202e\u009b\xff"` + "\n",
		JSON: "[\n" + `{"n":1,"cell":null},` + "\n" + `{"n":1,"cell":-1536},` + "\n" + `{"n":1,"cell":"=cmd()"},` + "\n" +
			`{"n":1,"cell":"a,\"b\"\n\u202e\u009b\ufffd"}` + "\n]\n",
		Plain: "n                     cell\n1                        -\n1                -1.50 KiB\n1                   =cmd()\n" +
			`1  a,"b"\n\u202e\u009b\xff` + "\n",
	} {
		var got strings.Builder
		if err := WriteTable(&got, data, format); err != nil || got.String() != want {
			t.Errorf("%s is\n%s, %v", format, got.String(), err)
		}
	}
}

// answerFor returns the answer for one dump of a server and its workers, whose heaps have these sizes.
func answerFor(t *testing.T, info model.Info, edit func(*model.Dump), mebibytes ...int64) string {
	t.Helper()
	var memory model.Memory
	_ = memory.Begin(info)
	dump := &model.Dump{Detail: model.Detailed, Settled: true}
	for i, size := range mebibytes {
		p, bytes := model.ProcessSample{Proc: model.ProcessID(i + 1)}, model.Known(size<<20)
		memory.Proc(model.ProcessInfo{ID: p.Proc, Parent: min(p.Proc-1, 1), Name: "db", Image: model.Image{PID: 100 + i}})
		p.RSS, p.PSSAnon, p.Anonymous = bytes, bytes, bytes
		p.Maps = []model.Mapping{{Category: "anonymous", RSS: size << 20, Anonymous: size << 20, PSS: size << 20}}
		dump.Processes = append(dump.Processes, p)
	}
	edit(dump)
	memory.Dump(dump, footprint.Summarize(dump))
	_ = memory.End(&model.End{RecorderCPU: time.Millisecond})
	answer, err := prose.Narrate(explain.Query{Recording: &memory.Recording, At: explain.AtPeak})
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	_ = WriteAnswer(&got, answer, false, "")
	return strings.Join(strings.Fields(got.String()), " ")
}

func expectIn(t *testing.T, answer string, present bool, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(answer, phrase) != present {
			t.Errorf("%q should be there: %v, in %s", phrase, present, answer)
		}
	}
}

func TestAnOutlierHasALineOfItsOwn(t *testing.T) {
	asIs := func(*model.Dump) {}
	expectIn(t, answerFor(t, model.Info{}, asIs, 8, 3, 3, 161, 4, 3, 4), true, "161 MiB 87% ├─ db (pid 103)", "db ×5")
	expectIn(t, answerFor(t, model.Info{}, asIs, 8, 30, 34, 41, 29), true, "db ×4")
	expectIn(t, answerFor(t, model.Info{}, asIs, 8, 90, 90, 90, 90, 5, 5, 5, 5, 5), true, "db ×4 (the largest)", "db ×5")
}

func TestTheAnswerNetsCorrectionsAndMarksEstimates(t *testing.T) {
	answer := answerFor(t, model.Info{}, func(dump *model.Dump) {
		dump.Processes[0].Nodes = []model.Node{
			model.NewNode("malloc", model.Amount{}, model.TextEntry(model.AllocatorEntry, "zalloc"), model.TextEntry(model.EstimateEntry, "it was busy")),
			model.NewNode(model.MallocLive, model.Known(90<<20)), model.NewNode(model.MallocFree, model.Known(30<<20)),
		}
	}, 100)
	expectIn(t, answer, true, "~90.0 MiB 90% ├─ live", "~10.0 MiB 10% └─ free", "leave out 20.0 MiB", "is zalloc.", "it was busy")
	expectIn(t, answer, false, "(claimed", "-20")
}

func TestAdviceIsNotGivenToThoseWhoHaveFollowedIt(t *testing.T) {
	unsized := func(dump *model.Dump) {
		dump.Objects = []model.Object{{ID: 1, Name: "anonymous", Counted: true}}
		dump.Processes[0].Holdings = []model.Holding{{Object: 1, PSS: 1 << 20}}
	}
	expectIn(t, answerFor(t, model.Info{}, unsized, 100), true, "--heap", "run as root")
	expectIn(t, answerFor(t, model.Info{Privileged: true, Confined: true}, unsized, 100), true, "--cap-add SYS_ADMIN")
	expectIn(t, answerFor(t, model.Info{Privileged: true, Profiled: true}, unsized, 100), false, "--heap", "root", "SYS_ADMIN")
}
