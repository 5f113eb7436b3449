package ownership

import (
	"runtime"

	"github.com/memcensus/memcensus/internal/model"
)

// batchSize is how many values are fetched from memory before any is used.
//
// A large report does not fit in the processor's cache, and is read in an order
// unlike its own. A short loop waits for many cache misses at once, where a
// long one waits for each in turn. So the functions here touch what
// the next batch will need. They change no result.
const batchSize = 128

const typicalPathLength = 40

func batchAt[T any](all []T, first int) []T { return all[first:min(first+batchSize, len(all))] }

func (p packedPaths) touch(batch []keyed) {
	var touched byte
	for _, item := range batch {
		at := int(item.packedAt) * wordSize
		touched += p[at] + p[min(at+typicalPathLength, len(p)-1)]
	}
	runtime.KeepAlive(touched)
}

func touchPaths(mentions []*model.Node, batch []keyed) {
	var touched int64
	for _, item := range batch {
		touched += int64(len(mentions[item.index].Path))
	}
	for _, item := range batch {
		path := mentions[item.index].Path
		touched += int64(path[0] + path[len(path)-1])
	}
	runtime.KeepAlive(touched)
}

func touchTallies(batch []Index, tallies []tally) {
	var touched int64
	for _, n := range batch {
		touched += tallies[n].covered
	}
	for _, n := range batch {
		touched += tallies[max(tallies[n].owns, 0)].covered
	}
	runtime.KeepAlive(touched)
}

func (r *resolver) touchOrigins(batch []origin) {
	touched := 0
	for _, o := range batch {
		touched += len(r.mentions[o.mention].Path) + len(r.mentions[o.mention].Entries)
	}
	runtime.KeepAlive(touched)
}

func touchEntries(batch []Node) {
	var touched int64
	for i := range batch {
		if entries := batch[i].Entries; len(entries) > 0 {
			touched += int64(len(entries[0].Name)) + entries[0].Number
		}
	}
	runtime.KeepAlive(touched)
}

func (r *resolver) touchOwners(batch []Index, tallies []tally, factors []factor) {
	var touched int64
	for _, owner := range batch {
		touched += tallies[owner].free + int64(r.importance[owner]) + int64(factors[owner].take)
	}
	runtime.KeepAlive(touched)
}

func (t *idTable) touchHomes(nodes []model.Node, edges []model.Edge) {
	var homes [2 * batchSize]int
	wanted := homes[:0]
	for i := range nodes {
		wanted = append(wanted, t.home(nodes[i].ID))
	}
	for _, edge := range edges {
		wanted = append(wanted, t.home(edge.Source), t.home(edge.Target))
	}
	var touched Index
	for _, home := range wanted {
		touched += t.slots[home].node
	}
	runtime.KeepAlive(touched)
}

func (r *resolver) touchFirstChildren(first, end Index, tallies []tally) {
	var children [batchSize]keyed
	wanted := children[:0]
	for n := first; n < end; n++ {
		if r.remainder(n, tallies) > 0 {
			wanted = append(wanted, keyed{index: r.origin[n+1].mention})
		}
	}
	touchPaths(r.mentions, wanted)
}
