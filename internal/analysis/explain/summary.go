package explain

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// Summary describes a whole recording: its peak, its length and how sure the peak is.
type Summary struct {
	Peak     model.Amount
	PeakTime time.Duration
	// LowerBound is true if some memory was Unread, or if the peak is a Spike that no poll or dump came near.
	LowerBound, Unread bool
	Spike              *model.Spike
	Estimated          bool
	// Margin is that of the largest dump.
	Margin    int64
	Duration  time.Duration
	Processes int
}

// FootprintOf returns a dump's footprint. It is unknown if no process has the kernel's counters.
func FootprintOf(totals *model.Totals) model.Amount {
	if totals.Footprint == 0 && totals.Processes > 0 {
		return model.Amount{}
	}
	return model.Known(totals.Footprint)
}

// Timeline returns the footprint at every poll, dump and spike, in time order.
func Timeline(recording *model.Recording) []model.Poll {
	points := slices.Clone(recording.Polls)
	for _, totals := range recording.Dumps {
		if !totals.Partial && FootprintOf(&totals).IsKnown() {
			points = append(points, model.Poll{Time: totals.Time, Footprint: totals.Footprint})
		}
	}
	byTime := func(a, b model.Poll) int { return cmp.Compare(a.Time, b.Time) }
	slices.SortStableFunc(points, byTime)
	measured, width := points, recording.Info.PollInterval/2
	for _, spike := range recording.Spikes {
		if !raisesTotal(spike) {
			continue
		}
		points = append(points, model.Poll{Time: spike.Time, Footprint: spike.Bytes})
		// Polls that show no change are not stored, so the line has to be brought back.
		next, _ := slices.BinarySearchFunc(measured, model.Poll{Time: spike.Time}, byTime)
		if next > 0 && width > 0 && spike.Time-measured[next-1].Time > width {
			points = append(points, model.Poll{Time: spike.Time - width, Footprint: measured[next-1].Footprint})
		}
		if next > 0 && width > 0 && next < len(measured) && measured[next].Time-spike.Time > width {
			points = append(points, model.Poll{Time: spike.Time + width, Footprint: measured[next-1].Footprint})
		}
	}
	slices.SortStableFunc(points, byTime)
	return points
}

// Summarize finds a recording's peak and length.
func Summarize(recording *model.Recording) Summary {
	summary := Summary{Processes: countProcesses(recording)}
	for _, point := range Timeline(recording) {
		summary.Duration = point.Time
		if point.Footprint > summary.Peak.OrZero() {
			summary.Peak, summary.PeakTime = model.Known(point.Footprint), point.Time
		}
	}
	if recording.End != nil {
		summary.Duration = max(summary.Duration, recording.End.Time)
	}

	// The peak is no estimate if an exact dump nearly reaches it.
	peak := summary.Peak.OrZero()
	summary.Estimated = summary.Peak.IsKnown()
	var largest int64
	for _, totals := range recording.Dumps {
		if IsNearly(totals.Footprint, peak) && totals.Settled && !totals.Estimated {
			summary.Estimated = false
		}
		if totals.Footprint > largest {
			largest, summary.Unread, summary.Margin = totals.Footprint, totals.LowerBound, totals.Margin
		}
	}
	for _, poll := range recording.Polls {
		largest = max(largest, poll.Footprint)
	}
	for i, spike := range recording.Spikes {
		if raisesTotal(spike) && spike.Bytes == peak && !IsNearly(largest, peak) {
			summary.Spike = &recording.Spikes[i]
		}
	}
	summary.LowerBound = summary.Unread || summary.Spike != nil
	return summary
}

// countProcesses counts a process once, however often it called exec.
func countProcesses(recording *model.Recording) int {
	type identity struct {
		pid        int
		startTicks uint64
	}
	seen := map[identity]bool{}
	for _, proc := range recording.Procs {
		seen[identity{proc.PID, proc.StartTicks}] = true
	}
	return len(seen)
}

// Subject returns the command or the target that was recorded.
func Subject(info model.Info) string { return cmp.Or(strings.Join(info.Command, " "), info.Target) }
