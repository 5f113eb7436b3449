package findings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

const (
	// A process that an everyday signal ended is reported if it held one part in notableVictimPart of the peak.
	notableVictimPart = 2
	// A dump describes a process at its end if their sizes agree to one part in sameSizePart.
	sameSizePart = 10
	// At most mostNamedRows rows are named, each above one part in leastRowPart of the process.
	mostNamedRows, leastRowPart = 3, 20
)

// findKilled returns a finding for each notable process that a signal ended.
func findKilled(recording *model.Recording) ([]Finding, error) {
	var highest int64
	for _, totals := range recording.Dumps {
		highest = max(highest, totals.Footprint)
	}
	var victims []*model.ProcessInfo
	for _, proc := range recording.Procs {
		if proc.Exit == nil || proc.Exit.Signal == 0 {
			continue
		}
		if proc.Root || !model.IsPolite(proc.Exit.Signal) || proc.Exit.Footprint.OrZero() > highest/notableVictimPart {
			victims = append(victims, proc)
		}
	}
	slices.SortFunc(victims, func(a, b *model.ProcessInfo) int { return cmp.Compare(a.Exit.Time, b.Exit.Time) })

	var found []Finding
	last := lastDumps{recording: recording}
	for _, proc := range victims {
		finding := Finding{Kind: Killed, Proc: proc.ID, Time: proc.Exit.Time, Bytes: proc.Exit.Footprint}
		finding.Text = fmt.Sprintf("%s was killed by %s after %s",
			proc.Label(), model.SignalName(proc.Exit.Signal), units.Time(proc.Exit.Time-proc.Start))
		if bytes, known := finding.Bytes.Get(); known {
			finding.Text += ", at " + units.Bytes(bytes)
		}
		holding, err := last.holdings(proc, &finding)
		if err != nil {
			return nil, err
		}
		finding.Text += holding + blameOOMKiller(recording, proc)
		found = append(found, finding)
	}
	return found, nil
}

// lastDumps finds what processes held before they died. It keeps the dump that it opened last,
// since processes often die together.
type lastDumps struct {
	recording *model.Recording
	number    int
	analyzed  *ledger.AnalyzedDump
}

// holdings describes the largest rows of a process's last detailed dump, or of
// its last dump of any kind if its size has changed much since then.
func (q *lastDumps) holdings(proc *model.ProcessInfo, finding *Finding) (string, error) {
	dumps := q.recording.Dumps
	after := q.recording.DumpAfter(proc.Exit.Time)
	detailed := after - 1
	for detailed >= 0 && dumps[detailed].Detail < model.Detailed {
		detailed--
	}
	text := ""
	for _, n := range []int{detailed, after - 1, after - 2} {
		if n < 0 || dumps[n].Time < proc.Start {
			continue
		}
		if q.analyzed == nil || q.number != n {
			dump, err := q.recording.Load(n)
			if err != nil {
				return "", err
			}
			q.number, q.analyzed = n, ledger.Analyze(dump)
		}
		isVictim := func(p model.ProcessSample) bool { return p.Proc == proc.ID && !p.Gone }
		i := slices.IndexFunc(q.analyzed.Dump.Processes, isVictim)
		if i < 0 {
			continue
		}
		then, atEnd := q.analyzed.Footprint.Shares[i].Bytes().OrZero(), finding.Bytes.OrZero()
		rows := largestRows(q.analyzed.Rows(i), then)
		finding.Dump = model.Known(int64(n))
		switch {
		case rows == "":
		case max(then-atEnd, atEnd-then) <= atEnd/sameSizePart:
			return ", holding " + rows, nil
		case text == "" || n != after-2:
			text = fmt.Sprintf("; %s earlier it held %s", units.Time(proc.Exit.Time-dumps[n].Time), rows)
		}
	}
	return text, nil
}

func largestRows(rows []ledger.Row, total int64) string {
	var parts []string
	for _, row := range rows[:min(len(rows), mostNamedRows)] {
		if row.Bytes > total/leastRowPart {
			parts = append(parts, units.Bytes(row.Bytes)+" "+strings.TrimSuffix(row.Path, "/"+ledger.Unattributed))
		}
	}
	return strings.Join(parts, ", ")
}

// blameOOMKiller returns a clause if the cgroup's count of kills, which is read at each dump,
// rose when the process ended.
func blameOOMKiller(recording *model.Recording, proc *model.ProcessInfo) string {
	if model.SignalName(proc.Exit.Signal) != "SIGKILL" {
		return ""
	}
	window := recording.Info.DumpInterval * 3 / 2
	for _, event := range recording.Events {
		if event.Kind == model.EventOOMKill && (event.Time-proc.Exit.Time).Abs() <= window {
			return "; the OOM killer struck in its cgroup at that time"
		}
	}
	return ""
}
