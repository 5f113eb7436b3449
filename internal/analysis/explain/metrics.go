package explain

import (
	"math"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
)

// Metric is a named number of a T. Tables have a column for each, and `diff --value` compares it.
type Metric[T any] struct {
	Name string
	// IsCount is false for bytes. IsMinor is true for a metric that a terminal has no room for.
	IsCount, IsMinor bool
	Of               func(T) model.Amount
}

// Metrics lists the metrics of a T, in the order of their columns.
type Metrics[T any] []Metric[T]

// Index returns the place of the metric with a name, or -1.
func (m Metrics[T]) Index(name string) int {
	return slices.IndexFunc(m, func(metric Metric[T]) bool { return metric.Name == name })
}

func major[T any](name string, of func(T) model.Amount) Metric[T] {
	return Metric[T]{Name: name, Of: of}
}

func minor[T any](name string, of func(T) model.Amount) Metric[T] {
	return Metric[T]{Name: name, IsMinor: true, Of: of}
}

// ProcessMetrics are those of the table "processes".
var ProcessMetrics = Metrics[Process]{
	major("footprint", func(p Process) model.Amount { return p.Share.Bytes() }),
	major("rss", func(p Process) model.Amount { return p.Discounted(p.RSS) }),
	minor("peak_rss", func(p Process) model.Amount { return p.Discounted(p.PeakRSS) }),
	major("pss", func(p Process) model.Amount { return p.Discounted(p.PSS) }),
	major("uss", func(p Process) model.Amount { return p.Discounted(p.PrivateClean.Plus(p.PrivateDirty)) }),
	minor("private_dirty", func(p Process) model.Amount { return p.Discounted(p.PrivateDirty) }),
	major("swap", func(p Process) model.Amount { return p.Swap }),
	minor("private_footprint", Process.PrivateFootprint),
	minor("shared_footprint", Process.SharedFootprint),
	minor("hugetlb", func(p Process) model.Amount { return p.Hugetlb }),
	minor("page_tables", func(p Process) model.Amount { return p.PageTables }),
	minor("file_backed", func(p Process) model.Amount { return p.PSSFile }),
	minor("device", func(p Process) model.Amount { return p.Share.Device }),
	minor("anon_huge_pages", func(p Process) model.Amount { return p.AnonHuge }),
	minor("observer", func(p Process) model.Amount { return p.ifKnown(p.Share.Discount) }),
	{Name: "threads", IsCount: true, IsMinor: true, Of: func(p Process) model.Amount { return p.ThreadCount }},
	minor("rss_anon", func(p Process) model.Amount { return p.Discounted(p.RSSAnon) }),
}

// LedgerMetrics are those of the table "ledger".
var LedgerMetrics = Metrics[ledger.Row]{
	major("bytes", func(r ledger.Row) model.Amount { return model.Known(r.Bytes) }),
	major("swapped", func(r ledger.Row) model.Amount { return model.Known(r.Swapped) }),
	{Name: "objects", IsCount: true, IsMinor: true, Of: func(r ledger.Row) model.Amount { return r.Objects }},
}

// NodeMetrics are those of the table "nodes".
var NodeMetrics = Metrics[*ownership.Node]{
	major("size", func(n *ownership.Node) model.Amount { return n.Size }),
	major("effective_size", EffectiveSize),
}

// MappingMetrics are those of the table "maps".
var MappingMetrics = Metrics[*model.Mapping]{
	major("size", func(m *model.Mapping) model.Amount { return model.Known(int64(m.Size)) }),
	major("pss", func(m *model.Mapping) model.Amount { return model.Known(m.PSS) }),
	minor("rss", func(m *model.Mapping) model.Amount { return model.Known(m.RSS) }),
	minor("anonymous", func(m *model.Mapping) model.Amount { return model.Known(m.Anonymous) }),
	minor("private_dirty", func(m *model.Mapping) model.Amount { return model.Known(m.PrivateDirty) }),
	minor("private_clean", func(m *model.Mapping) model.Amount { return model.Known(m.PrivateClean) }),
	minor("shared_dirty", func(m *model.Mapping) model.Amount { return model.Known(m.SharedDirty) }),
	minor("shared_clean", func(m *model.Mapping) model.Amount { return model.Known(m.SharedClean) }),
	minor("swap", func(m *model.Mapping) model.Amount { return model.Known(m.Swap) }),
	minor("hugetlb", func(m *model.Mapping) model.Amount { return model.Known(m.PrivateHugetlb + m.SharedHugetlb) }),
}

// EffectiveSize returns a node's effective size in whole bytes. A view has none.
func EffectiveSize(node *ownership.Node) model.Amount {
	if !node.Size.IsKnown() || node.View {
		return model.Amount{}
	}
	return model.Known(WholeBytes(node.Effective))
}

// WholeBytes rounds a size, and clamps it to what can still be added to without overflow.
func WholeBytes(size float64) int64 {
	const limit = 1 << 62
	return int64(max(min(math.Round(size), limit), -limit))
}
