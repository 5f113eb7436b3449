package source

import (
	"context"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
)

// browserBackoffFactor keeps a browser's reports to a tenth of the time. Each holds up the main
// thread of every process.
const browserBackoffFactor = 9

// BrowserBackoff returns the pause between a browser's routine reports, which is at most longest.
func BrowserBackoff(host Host, longest time.Duration) pace.Backoff {
	return host.Budget().Backoff(browserBackoffFactor, 0, longest)
}

// BrowserProcess is embedded in the Instance of a browser's GroupSource. It holds the process's
// part of the browser's report from CollectGroup until Collect.
type BrowserProcess struct{ result Result }

// Collect implements Instance.
func (p *BrowserProcess) Collect(context.Context, Subject, Request) Result { return p.result }

func (p *BrowserProcess) keep(result Result) { p.result = result }

// HandOut gives each member, whose Instance embeds a BrowserProcess, its result or none. One that
// has reported nodes is known to have the browser's own allocator.
func HandOut(members []Member, results map[model.ProcessID]Result) {
	for _, member := range members {
		result := results[member.Proc.ID]
		if len(result.Nodes) > 0 {
			result.Cover(model.CategoryMalloc, Replaced)
		}
		member.Instance.(interface{ keep(Result) }).keep(result)
	}
}
