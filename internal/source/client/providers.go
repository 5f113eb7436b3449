package client

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// providerHealth remembers which providers of one process have failed lately.
// The recorder keeps it, not the client, so that one recorder's short timeout
// disables nothing for another.
type providerHealth map[string]failureStreak

type failureStreak struct {
	length int
	cause  string // of the latest failure
}

// skipOptions returns the part of a request that names the disabled providers.
func (h providerHealth) skipOptions() string {
	var options strings.Builder
	for _, name := range slices.Sorted(maps.Keys(h)) {
		if h[name].length >= maxFailures && options.Len() < maxLineBytes/2 {
			options.WriteString(" skip=" + url.PathEscape(name))
		}
	}
	return options.String()
}

// review names the providers that failed and returns the sections of the others,
// in an order that does not depend on which was quickest.
func (h *providerHealth) review(a *answer, complete, anonymize bool, problems *problems) []*section {
	next := providerHealth{}
	if !complete && len(*h) <= maxProviders {
		maps.Copy(next, *h) // those that did not get to run keep their record
	}
	slices.SortStableFunc(a.sections, func(a, b *section) int { return strings.Compare(a.provider, b.provider) })
	var good []*section
	for _, s := range a.sections {
		cause := s.cause(anonymize)
		if cause == "" {
			good = append(good, s)
			delete(next, s.provider)
			continue
		}
		streak := (*h)[s.provider]
		if streak.length < maxFailures {
			streak = failureStreak{streak.length + 1, cause}
		}
		next[s.provider] = streak
		if streak.length < maxFailures {
			problems.addf("provider %q %s", s.provider, cause)
		} else {
			problems.addf("provider %q is disabled after %d failures in a row; the last time it %s",
				s.provider, maxFailures, streak.cause)
		}
	}
	*h = next
	return good
}

// cause says why a section does not count, or is empty if it does.
func (s *section) cause(anonymize bool) string {
	switch {
	case s.refusal != nil:
		return fmt.Sprintf("was refused: %v", s.refusal)
	case !s.failed:
		return ""
	case s.failure == "timeout":
		return "ran out of time; make it quicker, or raise --provider-timeout"
	case anonymize:
		return "failed" // the program's own words may hold anything
	default:
		return fmt.Sprintf("failed: %.500s", s.failure)
	}
}

// resolveProfiles returns one profile for each heap.
func resolveProfiles(sections []*section, stacks *stackTable, problems *problems) []model.Profile {
	var profiles []model.Profile
	for _, s := range sections {
		for _, p := range s.profiles {
			switch {
			case len(profiles) == maxProfiles:
				problems.addf("provider %q: the profiles after the first %d are left out", s.provider, maxProfiles)
				return profiles
			case slices.ContainsFunc(profiles, func(q model.Profile) bool { return q.Heap == p.heap }):
				problems.addf("provider %q: a second profile of the heap %q is left out; give it another name",
					s.provider, p.heap)
			default:
				profiles = append(profiles, stacks.resolve(p))
			}
		}
	}
	return profiles
}
