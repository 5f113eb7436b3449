package python

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	// weight is that of the censuses in the CPU budget, and maxCredit what a quiet spell can save up.
	weight, firstCredit, maxCredit = 1, 20 * time.Millisecond, 250 * time.Millisecond
	// A process whose size has changed by one part in changePart is counted on credit, so that a peak has its types.
	// While it still climbs it must have doubled, and the census must be cheap, since the top is yet to come.
	changePart, maxDebt, maxCostClimbing = 25, 500 * time.Millisecond, 50 * time.Millisecond
	// Counts are no longer repeated once the process has lost one part in shrinkPart of its memory.
	shrinkPart = 10
	// What a first census is expected to cost.
	baseCost, costPerMiB = 5 * time.Millisecond, 700 * time.Microsecond
	// notableBytes is the memory from which on a process is counted however young it is, and a failure is explained.
	notableBytes = 32 << 20
)

var (
	errPyPy       = errors.New("it is PyPy, and memcensus knows the objects of CPython")
	errOverBudget = errors.New("a recording counts them only as often as that stays cheap; " +
		"`memcensus snap` and `memcensus ctl dump` always do")
)

// counter decides when the objects of one process are counted, and keeps the last result.
type counter struct {
	account *pace.Account
	last    source.Result
	// activity and bytes are those of the process at the last census, and cost is what that took.
	activity uint64
	bytes    int64
	cost     time.Duration
	// isLasting is true if the result holds for as long as the process does not run.
	isLasting bool
}

func privateBytes(sample *model.ProcessSample) int64 {
	return sample.Anonymous.Or(sample.RSSAnon).OrZero() + sample.Swap.OrZero()
}

// collect counts the objects if that is wanted or affordable. Otherwise it repeats the last counts, so that the
// rows do not come and go.
func (c *counter) collect(
	ctx context.Context, process target.Process, l *objectLayout, subject source.Subject, request source.Request,
) source.Result {
	bytes := privateBytes(subject.Sample)
	isCurrent := c.isLasting && c.activity == subject.Activity
	isDetailed := request.Detail == model.Detailed && len(subject.Sample.Maps) > 0
	switch {
	case isDetailed && (request.Explicit || !isCurrent && c.canAfford(ctx, bytes, request.Climbing)):
		var found *counts
		var err error
		// Paying ahead keeps the processes of one dump from all drawing on the same credit.
		expected := c.expectedCost(bytes)
		if !request.Explicit {
			c.account.Spend(expected)
		}
		cost := pace.CPUCost(func() { found, err = countObjects(ctx, process, subject.Sample.Maps, l) })
		if !request.Explicit {
			c.account.Spend(cost - expected)
		}
		c.activity, c.bytes, c.cost, c.isLasting = subject.Activity, bytes, cost, ctx.Err() == nil
		if err != nil {
			c.last = explainAbsence(err, bytes)
		} else {
			c.last = found.describe()
		}
	case isCurrent:
	case c.cost == 0 || c.hasShrunk(bytes):
		if isDetailed {
			return explainAbsence(errOverBudget, bytes)
		}
		return source.Result{}
	case len(c.last.Regions) > 0:
		repeated := c.last
		repeated.Nodes = slices.Clone(repeated.Nodes)
		root := &repeated.Nodes[0]
		root.Entries = append(slices.Clip(root.Entries), model.TextEntry(model.RepeatedEntry,
			"they are from an earlier dump, since a recording counts them only as often as that stays cheap"))
		return repeated
	}
	return c.last
}

func (c *counter) expectedCost(bytes int64) time.Duration {
	return max(c.cost, baseCost) + time.Duration(max(0, bytes-c.bytes)>>20)*costPerMiB
}

func (c *counter) canAfford(ctx context.Context, bytes int64, isClimbing bool) bool {
	expected := c.expectedCost(bytes)
	if deadline, has := ctx.Deadline(); has && c.cost > time.Until(deadline) && bytes >= c.bytes {
		return false
	}
	if settle, isAffordable := c.account.Reserve(expected); isAffordable {
		settle(0)
		return true
	}
	// Once a pause in the climb has been taken for its top, any dump may be the last.
	if isClimbing && c.cost <= 2*maxCostClimbing {
		isCheap := expected <= maxCostClimbing && c.account.Credit() > -maxCostClimbing
		return isCheap && bytes >= max(notableBytes, 2*c.bytes)
	}
	hasChanged := bytes > c.bytes+c.bytes/changePart || c.hasShrunk(bytes)
	return bytes >= notableBytes && hasChanged && c.account.Credit() > -maxDebt
}

// hasShrunk is true once the last counts would claim much that is no longer there.
func (c *counter) hasShrunk(bytes int64) bool { return bytes < c.bytes-c.bytes/shrinkPart }

func countObjects(ctx context.Context, process target.Process, maps []model.Mapping, l *objectLayout) (*counts, error) {
	memory, err := process.OpenMemory()
	if err != nil {
		return nil, fmt.Errorf("its memory cannot be opened (%w)", err)
	}
	defer memory.Close()
	remap := func() []model.Mapping {
		if current, err := process.Mappings(); err == nil {
			return refreshed(maps, current)
		}
		return maps
	}
	return (&census{objectLayout: l, ctx: ctx, memory: memory, maps: remap(), remap: remap}).take()
}

// explainAbsence says why there are no counts, if the process is large enough for them to be missed.
func explainAbsence(err error, bytes int64) (result source.Result) {
	why := err.Error()
	switch {
	case bytes < notableBytes || errors.Is(err, target.ErrExited):
		return result
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		why = "the walk ran out of time; raise --timeout"
	case errors.Is(err, fs.ErrPermission):
		why = "reading them takes the permission to trace the process; " +
			procfs.Remedy(procfs.SysPtrace, "run as root, with CAP_SYS_PTRACE")
	}
	result.Nodes = []model.Node{model.NewNode(wellknown.Python, model.Amount{}, model.TextEntry(model.NoWalkEntry, why))}
	return result
}
