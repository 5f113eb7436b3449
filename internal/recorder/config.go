// Package recorder measures a running target. It schedules polls and dumps, asks the platform and
// the sources within their timeouts and the CPU budget, and writes the results to a model.Sink.
package recorder

import (
	"cmp"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/recorder/spikes"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/units"
)

// Config says what a Recorder watches, and how closely.
type Config struct {
	// Platform finds the target. Its times count from start.
	Platform func(start time.Time) (source.Platform, error)
	// Sources are those that may be started, as Options say.
	Sources []source.Factory
	Options source.Options
	// Info is completed by the recorder.
	Info model.Info

	PollInterval time.Duration
	DumpInterval time.Duration
	// Detail is the most that a scheduled dump measures.
	Detail model.Detail
	// DetailPeriod is the time between dumps of that detail, as far as the cost allows.
	DetailPeriod time.Duration
	// Duration, unless 0, is how long Run goes on.
	Duration time.Duration
	// CPUShare is the CPU budget: the part of one core that all deep reads, which nobody has asked for,
	// may take over time. 0 chooses one that suits DumpInterval.
	CPUShare float64
	// DumpAbove is the footprint, or the part of the memory limit, above which a
	// detailed dump is taken. With HeapDumpDir, the first time gives a heap dump too; without
	// DumpAbove, Conclude takes that.
	DumpAbove   units.Portion
	HeapDumpDir string
	// IgnoreHeadroom takes that heap dump even if the process may run out of memory.
	IgnoreHeadroom bool
	// Announce, unless nil, is called for each heap dump and collection.
	Announce Announcer
	// Keep, unless 0, is how long the recording keeps such a dump, and so when it is taken again.
	Keep time.Duration

	// Concurrency is how many processes are asked at once.
	Concurrency     int
	ProcessTimeout  time.Duration
	ProviderTimeout time.Duration
	Minimize        bool
	Anonymize       bool
}

// DefaultConfig returns the settings that the commands start from.
func DefaultConfig() Config {
	return Config{
		PollInterval:    20 * time.Millisecond,
		DumpInterval:    time.Second,
		Detail:          model.Detailed,
		DetailPeriod:    10 * time.Second,
		Concurrency:     16,
		ProcessTimeout:  2 * time.Second,
		ProviderTimeout: time.Second,
		Options:         source.Options{BrowserTimeout: 30 * time.Second},
	}
}

// PollSink is a model.Sink that wants every process's share of every poll.
type PollSink interface {
	PollEach(poll spikes.Poll)
}

// MapsOption says which mappings a dump keeps.
type MapsOption int

// The choices of MapsOption.
const (
	AllMaps MapsOption = iota
	ModuleMaps
	NoMaps
)

// Request asks for a dump now.
type Request struct {
	Detail model.Detail
	Maps   MapsOption
	// PID, unless 0, restricts the dump to one process.
	PID int
	// SummaryOnly keeps the dump out of the recording.
	SummaryOnly bool
	Minimize    bool
	// minimizeOnly, unless empty, has the pids that Minimize applies to.
	minimizeOnly []int
	// Complete, unless nil, may add to the dump before it is stored. If it fails, the dump is dropped.
	Complete func(Result) error
}

// Result is the dump that a Request gave, with the identities of its processes.
type Result struct {
	Dump  *model.Dump
	Procs map[model.ProcessID]*model.ProcessInfo
	// Number is the dump's place in the recording, if it was stored.
	Number int
}

// Status describes a running Recorder.
type Status struct {
	Info         model.Info
	PIDs         []int
	Footprint    int64 // as of the last poll
	Dumps        int
	SkippedTicks int
	Elapsed      time.Duration
}

// maxDefaultShare caps the CPU budget that a short interval brings.
const maxDefaultShare = 0.25

// cpuShare gives whoever asks for several dumps a second more time for them, unless they chose a budget.
func (c *Config) cpuShare() float64 {
	dumpsPerSecond := max(1, float64(time.Second)/float64(c.DumpInterval))
	return cmp.Or(c.CPUShare, min(pace.DefaultShare*dumpsPerSecond, maxDefaultShare))
}
