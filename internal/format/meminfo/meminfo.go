// Package meminfo reads what Android's `dumpsys meminfo PACKAGE` prints, from version 4.3 on.
package meminfo

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

var opening = regexp.MustCompile(`(?m)^\s*(\*\* MEMINFO in pid \d|Applications Memory Usage \(|No process found for: )`)

// Sniff reports whether a file is such a text, given its first 4 KiB.
func Sniff(head []byte) bool { return opening.Match(head) }

// Read returns a recording with a dump for each call of dumpsys that the text holds.
func Read(text io.Reader) (*model.Recording, error) {
	reports, err := Parse(text)
	if err != nil {
		return nil, err
	}
	if len(reports) == 0 {
		return nil, errors.New("it has no table of a process; start the app, and save `adb shell dumpsys meminfo PACKAGE`")
	}
	recording := &model.Recording{
		Info: model.Info{StandIn: StandIn}, Procs: map[model.ProcessID]*model.ProcessInfo{}, End: &model.End{},
	}
	if cut := slices.IndexFunc(reports, func(r Report) bool { return !r.IsWhole() }); cut >= 0 {
		problem := fmt.Sprintf("the table of pid %d is cut or damaged before the end of its TOTAL line", reports[cut].PID)
		reports = slices.DeleteFunc(reports, func(r Report) bool { return !r.IsWhole() })
		if len(reports) == 0 {
			return nil, errors.New(problem + "; save it again")
		}
		recording.Warnings = []string{problem + "; the whole tables are shown"}
	}

	calls := divide(reports)
	ids := numberProcs(calls, recording.Procs)
	recording.Load = func(n int) (*model.Dump, error) {
		if n < 0 || n >= len(calls) {
			return nil, fmt.Errorf("there is no dump %d: the file has %d", n, len(calls))
		}
		dump := &model.Dump{Time: calls[n].time, Trigger: model.Explicit, Detail: model.Light, Settled: true}
		dump.Heaps = model.Heaps{wellknown.JavaHeap}
		for _, report := range calls[n].reports {
			dump.Processes = append(dump.Processes, report.Process(ids[identity{report.PID, report.Name}]))
		}
		return dump, nil
	}
	for n := range calls {
		dump, _ := recording.Load(n)
		recording.Dumps, recording.End.Time = append(recording.Dumps, footprint.Summarize(dump)), dump.Time
	}
	return recording, nil
}

// call is the output of one run of dumpsys.
type call struct {
	time    time.Duration
	reports []Report
}

// divide groups the reports into calls. One starts where the clock changes or a process repeats.
// Time stands still where the device's clock is absent or goes back.
func divide(reports []Report) (calls []call) {
	var pids map[int]bool
	var now time.Duration
	for i, report := range reports {
		if i == 0 || report.Realtime != reports[i-1].Realtime || pids[report.PID] {
			if i > 0 && reports[i-1].Realtime > 0 {
				now += max(0, report.Realtime-reports[i-1].Realtime)
			}
			calls, pids = append(calls, call{time: now}), map[int]bool{}
		}
		last := &calls[len(calls)-1]
		last.reports, pids[report.PID] = append(last.reports, report), true
	}
	return calls
}

type identity struct {
	pid  int
	name string
}

// numberProcs gives each process its id, and enters it in procs.
func numberProcs(calls []call, procs map[model.ProcessID]*model.ProcessInfo) map[identity]model.ProcessID {
	ids := map[identity]model.ProcessID{}
	for _, call := range calls {
		for _, report := range call.reports {
			if key := (identity{report.PID, report.Name}); ids[key] == 0 {
				proc := report.Proc(model.ProcessID(len(ids) + 1))
				proc.Start, ids[key], procs[proc.ID] = call.time, proc.ID, &proc
			}
		}
	}
	return ids
}
