// Package recorder decides who is asked, when, how many at once and until
// when, and hands the answers to a recording.
package recorder

import (
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/recorder/spikes"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/platform/linux"
	"github.com/memcensus/memcensus/internal/units"
)

// Config says what a Recorder watches, and how closely.
type Config struct {
	Target linux.Target
	// Info is completed by the recorder.
	Info model.Info
	// Sources make the collectors beside the kernel's.
	Sources []func(source.Host) (source.Source, error)

	PollInterval time.Duration
	DumpInterval time.Duration
	// Detail is the most that a scheduled dump measures.
	Detail model.Detail
	// DetailPeriod is the time between dumps of that detail, as far as the cost allows.
	DetailPeriod time.Duration
	// CostShare is the part of one core that deep reads may take over time.
	CostShare float64
	ResetPeak bool
	// DumpAbove is the footprint, or the part of the memory limit, above which a
	// detailed dump is taken. With HeapDumpDir, the first time gives a heap dump too.
	DumpAbove   units.Portion
	HeapDumpDir string
	// IgnoreHeadroom takes that heap dump even if the process may run out of memory.
	IgnoreHeadroom bool
	// Announce, unless nil, is told of each heap dump and collection.
	Announce Announcer
	// Keep, unless 0, is how long the recording keeps such a dump, and so when it is taken again.
	Keep time.Duration

	// Concurrency is how many processes are asked at once.
	Concurrency     int
	ProcessTimeout  time.Duration
	ProviderTimeout time.Duration
	// SurveyTimeout is how long a browser may take to report on all its processes.
	SurveyTimeout time.Duration
	Minimize      bool
	Anonymize     bool
}

// DefaultConfig returns the settings that the commands start from.
func DefaultConfig() Config {
	return Config{
		PollInterval:    20 * time.Millisecond,
		DumpInterval:    time.Second,
		Detail:          model.Detailed,
		DetailPeriod:    10 * time.Second,
		CostShare:       0.03,
		Concurrency:     16,
		ProcessTimeout:  2 * time.Second,
		ProviderTimeout: time.Second,
		SurveyTimeout:   30 * time.Second,
	}
}

// PollSink is a model.Sink that wants every process's part of every poll.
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
}

// Result is the answer to a Request.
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
