package explain

import (
	"fmt"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// raisesTotal reports whether a spike belongs on the footprint's timeline.
func raisesTotal(spike model.Spike) bool { return spike.Proc == 0 && !spike.Possible }

var evidenceNames = map[model.Evidence]string{
	model.SeenByPoll:    "polls",
	model.HighWaterMark: "the kernel's high-water mark",
	model.ExitAccount:   "the kernel's accounting at exit",
	model.CgroupPeak:    "the cgroup's peak",
	model.HeapPeak:      "the heap profiler's peak",
	model.PageFaults:    "the page faults",
	model.CounterError:  "page faults that the kernel's approximate counters may hide",
	model.GapInPolls:    "what a gap between polls leaves open",
}

// pollsToExit is within how many polls of a spike a process must end for the spike to count as its last moment.
const pollsToExit = 2

// DescribeSpike says who held how much, and how that is known.
// For a spike that is only possible it adds what would settle it.
func DescribeSpike(recording *model.Recording, spike model.Spike) string {
	who, size, evidence := "the footprint", spike.Bytes, evidenceNames[spike.Evidence]
	switch {
	case spike.Proc != 0:
		who = recording.Proc(spike.Proc).Label()
	case spike.Unnamed > spike.Bytes/2:
		who, size = "a process that ended before it was seen", spike.Unnamed
	}
	if !spike.Possible {
		return fmt.Sprintf("%s reached at least %s at %s, going by %s",
			who, units.Bytes(size), units.Time(spike.Time), evidence)
	}
	fix := "record with a shorter --poll"
	proc := recording.Proc(spike.Proc)
	endedSoon := proc.Exit != nil && proc.Exit.Time-spike.Time < pollsToExit*recording.Info.PollInterval
	hasEnded := spike.Unnamed > 0 || spike.Proc == 0 || endedSoon
	switch {
	case spike.Evidence == model.GapInPolls:
		fix = "record with a core to spare"
	case spike.Evidence == model.CounterError:
		fix = "record with a shorter --interval, or on Linux 6.16 or later"
	case len(recording.Info.Command) == 0 && spike.Evidence == model.PageFaults:
		fix = "use `memcensus run`, or record as root with --reset-peak"
		if recording.Info.Privileged {
			fix = "use `memcensus run`, or record with --reset-peak"
		}
	case hasEnded && len(recording.Info.Command) > 0 && !recording.Info.EveryProcess:
		fix = "record with --every-process"
	}
	return fmt.Sprintf("%s may have reached %s at %s, going by %s; %s",
		who, units.Bytes(size), units.Time(spike.Time), evidence, fix)
}

// Culprit returns the spike of the process that made up most of a spike of the whole footprint, or else total.
func Culprit(recording *model.Recording, total model.Spike) model.Spike {
	i := slices.IndexFunc(recording.Spikes, func(s model.Spike) bool {
		return s.Time == total.Time && s.Proc != 0 && s.Possible == total.Possible &&
			s.Evidence == total.Evidence && s.Bytes > total.Bytes/2
	})
	if i < 0 {
		return total
	}
	return recording.Spikes[i]
}

// HighestPossible returns the most that the footprint may have been where no poll saw it.
func HighestPossible(recording *model.Recording) (highest model.Spike) {
	for _, spike := range recording.Spikes {
		if spike.Proc == 0 && spike.Possible && spike.Bytes > highest.Bytes {
			highest = spike
		}
	}
	return highest
}
