package malloc

import (
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/malloc/owners"
	"github.com/memcensus/memcensus/internal/source/malloc/tracker"
	"github.com/memcensus/memcensus/internal/target"
)

// Surveys have an account in the CPU budget. While that is in debt they look at no pages, and estimate.
const (
	surveyWeight = 1
	surveyCredit = 200 * time.Millisecond
)

// mappings is what an instance keeps about the mappings of its process. Only the calls of a dump use it.
type mappings struct {
	// hasUnseenAllocator is true once the program is known to have an allocator whose blocks cannot be seen.
	hasUnseenAllocator bool
	// givesSizes is true if malloc's sizes in this dump are the profiler's.
	givesSizes bool

	slack   slack
	statics owners.Statics
	density owners.Density
	names   owners.Names
	// named is the survey of this dump once its stacks have names, until FindOwners takes it.
	named *owners.Survey
	// charges are from the last such survey.
	charges []owners.Charge
}

// survey measures the pieces of the mappings in a detailed dump.
func (i *instance) survey(subject owners.Subject, isExplicit bool) (survey *owners.Survey) {
	var memory target.Memory
	subject.Pages = func() target.Pages {
		if isExplicit || i.source.surveys.Credit() > 0 {
			memory, _ = i.target.OpenMemory() // without it the pieces are estimated
		}
		return memory
	}
	cost := pace.CPUCost(func() {
		if i.statics == nil {
			i.statics = owners.Statics{}
		}
		subject.Statics = i.statics.Find(i.target, subject.Maps)
		survey = owners.NewSurvey(subject, i.density)
	})
	if memory != nil {
		memory.Close()
	}
	if !isExplicit {
		i.source.surveys.Spend(cost)
	}
	i.density = survey.Density
	return survey
}

// trimCharges lowers the charges of the last detailed dump to what is still mapped. The source's mutex is held.
func (m *mappings) trimCharges(heap *tracker.Heap) {
	for i := range m.charges {
		charge := &m.charges[i]
		charge.Bytes = heap.AtMost(charge.Site, charge.Bytes)
		charge.Swapped = min(charge.Swapped, charge.Bytes)
	}
}

// FindOwners implements source.OwnerFinder. A lighter dump repeats those of the last detailed one.
func (i *instance) FindOwners(sample *model.ProcessSample, regions []source.Region) []model.Owner {
	if i.named != nil {
		if i.givesSizes {
			// Only some dumps have a walk, whose idea of malloc's addresses would make rows come and go.
			regions = slices.DeleteFunc(slices.Clone(regions), func(r source.Region) bool {
				return r.Category == model.CategoryMalloc
			})
		}
		i.charges, i.named = i.named.Charges(sample, regions, &i.names), nil
	}
	return owners.Sum(i.charges)
}
