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
	Leak          = "leak"
	Unsharing     = "unsharing"
)

// Finding is one sentence and its evidence.
type Finding struct {
	Kind   string
	Proc   model.ProcessID
	Time   time.Duration
	Dump   model.Amount // the number of the dump that shows it
	Bytes  model.Amount
	Text   string
	Growth *Growth // of a leak
}

// Review is all that there is to say about a recording.
type Review struct {
	// Findings is sorted by kind, the most urgent first, and then by size.
	Findings []Finding
	Leaks    LeakReport
	// Unshared sums up the findings of the kind Unsharing in a sentence, or is empty.
	Unshared string
}

// Examine runs every analysis, in one pass over the dumps.
func Examine(recording *model.Recording) (*Review, error) {
	leaks, unsharing, fragmentation := newLeakSearch(recording), newUnsharing(recording), newFragmentation(recording)
	if err := visit(recording, leaks, unsharing, fragmentation); err != nil {
		return nil, err
	}
	killed, err := findKilled(recording)
	if err != nil {
		return nil, err
	}
	report, err := leaks.report()
	if err != nil {
		return nil, err
	}
	review := &Review{Leaks: *report, Unshared: unsharing.summary()}
	killed = append(killed, findCrashed(recording)...)
	for _, found := range [][]Finding{killed, review.Leaks.Leaks, unsharing.findings(), fragmentation.findings()} {
		sortFindings(found)
		review.Findings = append(review.Findings, found...)
	}
	return review, nil
}

func sortFindings(found []Finding) {
	slices.SortFunc(found, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(b.Bytes.OrZero(), a.Bytes.OrZero()), cmp.Compare(a.Proc, b.Proc))
	})
}
