package budget

import (
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/format/settings"
	"github.com/memcensus/memcensus/internal/model"
)

// moment is a dump of a server and perhaps a worker, in MiB.
type moment struct {
	detail               model.Detail
	malloc, mmap, worker int64
}

func record(moments ...moment) *model.Recording {
	var memory model.Memory
	_ = memory.Begin(model.Info{})
	memory.Proc(model.ProcessInfo{ID: 1, Name: "server"})
	memory.Proc(model.ProcessInfo{ID: 2, Name: "worker"})
	for i, m := range moments {
		dump := &model.Dump{Time: time.Duration(i) * time.Second, Detail: m.detail, Settled: true}
		server := model.ProcessSample{Proc: 1, Counters: model.Counters{PSSAnon: model.Known((m.malloc + m.mmap) << 20)}}
		for category, size := range map[string]int64{model.CategoryMalloc: m.malloc << 20, model.CategoryAnonymous: m.mmap << 20} {
			if m.detail == model.Detailed {
				server.Maps = append(server.Maps, model.Mapping{Category: category, RSS: size, PSS: size, Anonymous: size})
			}
		}
		dump.Processes = append(dump.Processes, server)
		if m.worker > 0 {
			dump.Processes = append(dump.Processes, model.ProcessSample{Proc: 2, Counters: model.Counters{PSSAnon: model.Known(m.worker << 20)}})
		}
		memory.Dump(dump, footprint.Summarize(dump))
	}
	_ = memory.End(&model.End{})
	return &memory.Recording
}

func TestWhatALightDumpHidesNeitherPassesNorBreaksABudget(t *testing.T) {
	const light, detailed = model.Light, model.Detailed
	for name, c := range map[string]struct {
		budget  string
		moments []moment
		want    Outcome
	}{
		"malloc grew unseen":      {`path = "malloc"` + "\n" + `max-peak = "30M"`, []moment{{detailed, 1, 150, 0}, {light, 77, 0, 0}}, Undecided},
		"nothing moved":           {`path = "malloc"` + "\n" + `max-peak = "30M"`, []moment{{detailed, 1, 150, 0}, {light, 1, 151, 0}}, Holds},
		"the rise was seen later": {`path = "malloc"` + "\n" + `max-peak = "30M"`, []moment{{detailed, 1, 1, 0}, {light, 1, 90, 0}, {detailed, 1, 95, 0}}, Holds},
		"malloc is not anonymous": {`path = "anonymous"` + "\n" + `max-peak = "30M"`, []moment{{detailed, 100, 1, 0}, {light, 100, 1, 0}}, Holds},
		"a new process has grown": {`process = "worker"` + "\n" + `max-growth = "1M"`, []moment{{light, 1, 1, 0}, {light, 1, 1, 40}, {light, 1, 1, 40}}, Broken},
	} {
		file, _ := settings.Read("memory.toml", strings.NewReader("[[budget]]\n"+c.budget))
		var set Set
		err := file.Decode(&set)
		if err != nil {
			t.Fatal(err)
		}
		if report, err := (&Check{Set: set}).Run(record(c.moments...)); err != nil || report.Outcome() != c.want {
			t.Errorf("%s: got %+v, %v", name, report, err)
		}
	}
}
