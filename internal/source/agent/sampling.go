package agent

import (
	"math"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// Tracking says whether a process's allocations are recorded, and how densely.
type Tracking struct {
	On bool
	// Interval is the mean number of bytes between samples; 0 records every allocation.
	Interval int64
}

// TrackingOf returns what the user chose for the start of a recording.
func TrackingOf(options source.HeapOptions, defaultInterval int64) Tracking {
	return Tracking{On: !options.Paused, Interval: options.IntervalOr(defaultInterval)}
}

// Weight returns how many objects one sampled object of a size stands for: the inverse of its
// chance of being sampled. V8 and pprof compute it in just this form, so the rounding agrees.
func Weight(size float64, interval int64) float64 {
	if interval <= 0 {
		return 1
	}
	return 1 / (1 - math.Exp(-size/float64(interval)))
}

const (
	// Two live totals differ clearly once they are one part in peakMargin apart.
	peakMargin = 8
	// smallestPeak keeps a program's start from yielding one peak after another.
	smallestPeak = 1 << 20
)

// IsNewPeak reports whether a live total is far enough above the last peak to be worth a dump.
func IsNewPeak(live, lastPeak int64) bool {
	return live > max(lastPeak+lastPeak/peakMargin, smallestPeak)
}

// IsPastPeak reports whether a live total has clearly fallen from a peak.
func IsPastPeak(live, peak int64) bool { return live < peak-peak/peakMargin }

// Note returns an informational problem of a source.
func Note(sourceName, text string) model.Problem {
	return model.Problem{Source: sourceName, Text: text, Informational: true}
}

// Gaps returns the notes on what a profile lacks by the user's own choice. All profilers word them
// alike, so a process that has several shows each note once.
func Gaps(sourceName string, isAttached, isPaused, wasPaused bool) (notes []model.Problem) {
	if isAttached {
		notes = append(notes, Note(sourceName,
			"only allocations made after the attach are seen; older blocks have no stack"))
	}
	if isPaused {
		notes = append(notes, model.PausedProblem(sourceName))
	} else if wasPaused {
		notes = append(notes, Note(sourceName, "what it allocated while tracking was off is missing from its profile"))
	}
	return notes
}
