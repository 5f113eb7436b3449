// Package findings reads a whole recording and says, in plain sentences, what
// deserves attention.
package findings

import (
	"cmp"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// The kinds of finding.
const (
	Fragmentation = "fragmentation"
	Killed        = "killed"
	Unsharing     = "unsharing"
)

// Finding is one sentence and its evidence.
type Finding struct {
	Kind  string
	Proc  model.ProcID
	Time  time.Duration
	Dump  model.Amount // the number of the dump that shows it
	Bytes model.Amount
	Text  string
}

// finders lists the analyses, the most urgent first.
var finders = []func(*model.Recording) ([]Finding, error){findKilled, findUnsharing, findFragmentation}

// Find returns the findings of a recording: by kind, then the largest first.
func Find(recording *model.Recording) ([]Finding, error) {
	var all []Finding
	for _, find := range finders {
		found, err := find(recording)
		if err != nil {
			return nil, err
		}
		slices.SortFunc(found, func(a, b Finding) int {
			return cmp.Or(cmp.Compare(b.Bytes.OrZero(), a.Bytes.OrZero()), cmp.Compare(a.Proc, b.Proc))
		})
		all = append(all, found...)
	}
	return all, nil
}

// maxSampledDumps keeps the analysis of a long recording quick.
const maxSampledDumps = 200

// sampleDumps returns the numbers of the dumps that fit, or of an even choice of
// them with the first and the last.
func sampleDumps(recording *model.Recording, fits func(*model.Totals) bool) []int {
	var numbers []int
	for n := range recording.Dumps {
		if fits(&recording.Dumps[n]) {
			numbers = append(numbers, n)
		}
	}
	if len(numbers) <= maxSampledDumps {
		return numbers
	}
	chosen := make([]int, maxSampledDumps)
	for i := range chosen {
		chosen[i] = numbers[i*(len(numbers)-1)/(maxSampledDumps-1)]
	}
	return chosen
}
