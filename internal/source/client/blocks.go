package client

import (
	"math"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// liveMalloc holds every block that a program has from malloc. Beside it, a claim
// would add to what a profiler or a walk has found there, where it should explain it.
var liveMalloc = path{text: model.MallocLive, depth: 2}

// readBlocks takes a list of addresses, each given as the step from the one before.
func (s *section) readBlocks(r *record, node *model.Node) {
	if last := len(s.blocks) - 1; last < 0 || s.blocks[last].Path != node.Path {
		s.blocks = append(s.blocks, source.NamedBlocks{Path: node.Path})
	}
	named := &s.blocks[len(s.blocks)-1]
	var address uint64
	for more := true; more; more = r.rest != "" && r.err == nil {
		address += uint64(r.integer(r.field(), math.MinInt64, math.MaxInt64))
		named.Addresses = append(named.Addresses, address)
		s.used.blocks++
	}
}

func namedBlocks(sections []*section) (all []source.NamedBlocks) {
	for _, s := range sections {
		all = append(all, s.blocks...)
	}
	return all
}
