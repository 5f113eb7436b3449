// Package client asks programs to describe their own memory. It is the
// recorder's side of docs/protocol.md, which the SDK speaks.
//
// Nothing that a client sends is trusted. A bad claim costs its provider's
// nodes, a broken stream costs the connection, and neither touches another
// process.
package client

import (
	"fmt"

	"github.com/memcensus/memcensus/internal/model"
)

const sourceName = "client"

// The limits that docs/protocol.md publishes.
const (
	maxLineBytes   = 16 << 10
	maxStreamBytes = 64 << 20 // between one request and the next
	maxPathBytes   = 4096
	maxPathDepth   = 63 // leaves a bit of Node.PrivateElements for a sub-allocation
	maxNameBytes   = 256
	maxEntries     = 64 // of one node
	maxStackDepth  = 512
	maxProviders   = 10_000
	maxHeapParts   = 32 // of one heap
	maxProfiles    = 64 // of one answer
	maxProblems    = 20 // of one answer

	// What the providers of one answer may use between them.
	maxHeaps        = 16
	maxRecords      = 1_000_000
	maxPathElements = 4_000_000 // each may become an implied node
	maxNamedBlocks  = 8_000_000
	maxClaimedBytes = 1 << 48 // no sum over a machine's processes overflows

	// maxFailures is how many failures in a row disable a provider, or a client that
	// breaks the protocol.
	maxFailures = 3
)

// problems collects what went wrong with one request, up to a limit.
type problems struct {
	list    []model.Problem
	omitted int
}

func (p *problems) addf(format string, args ...any) {
	if len(p.list) == maxProblems {
		p.omitted++
		return
	}
	p.list = append(p.list, model.Problem{Source: sourceName, Text: fmt.Sprintf(format, args...)})
}

func (p *problems) all() []model.Problem {
	if p.omitted == 0 {
		return p.list
	}
	return append(p.list, model.Problem{Source: sourceName, Text: fmt.Sprintf("and %d more problems", p.omitted)})
}
