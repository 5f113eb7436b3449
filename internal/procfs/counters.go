package procfs

import (
	"bytes"

	"github.com/memcensus/memcensus/internal/model"
)

// Status holds the memory counters of /proc/PID/status. A zombie has none.
type Status struct {
	RSS, RSSAnon, RSSFile, RSSShmem model.Amount
	Swap, PageTables, Hugetlb       model.Amount
	HighWaterRSS                    model.Amount
}

// ParseStatus reads the text of /proc/PID/status.
func ParseStatus(text []byte) Status {
	var status Status
	for line := range bytes.Lines(text) {
		key, value := cutKey(line)
		switch string(key) {
		case "VmHWM":
			status.HighWaterRSS = parseKiB(value)
		case "VmRSS":
			status.RSS = parseKiB(value)
		case "RssAnon":
			status.RSSAnon = parseKiB(value)
		case "RssFile":
			status.RSSFile = parseKiB(value)
		case "RssShmem":
			status.RSSShmem = parseKiB(value)
		case "VmPTE":
			status.PageTables = parseKiB(value)
		case "VmSwap":
			status.Swap = parseKiB(value)
		case "HugetlbPages":
			status.Hugetlb = parseKiB(value)
		}
	}
	return status
}

// CopyTo sets the counters that come from status.
func (s *Status) CopyTo(c *model.Counters) {
	c.RSS, c.RSSAnon, c.RSSFile, c.RSSShmem = s.RSS, s.RSSAnon, s.RSSFile, s.RSSShmem
	c.Swap, c.PageTables, c.Hugetlb = s.Swap, s.PageTables, s.Hugetlb
}

// ParseRollup reads the text of /proc/PID/smaps_rollup.
func ParseRollup(text []byte) model.Counters {
	var c model.Counters
	for line := range bytes.Lines(text) {
		key, value := cutKey(line)
		if counter := rollupCounter(&c, key); counter != nil {
			*counter = parseKiB(value)
		}
	}
	return c
}

func rollupCounter(c *model.Counters, key []byte) *model.Amount {
	switch string(key) {
	case "Rss":
		return &c.RSS
	case "Pss":
		return &c.PSS
	case "Pss_Anon":
		return &c.PSSAnon
	case "Pss_File":
		return &c.PSSFile
	case "Pss_Shmem":
		return &c.PSSShmem
	case "Pss_Dirty":
		return &c.PSSDirty
	case "Private_Clean":
		return &c.PrivateClean
	case "Private_Dirty":
		return &c.PrivateDirty
	case "Shared_Clean":
		return &c.SharedClean
	case "Shared_Dirty":
		return &c.SharedDirty
	case "Anonymous":
		return &c.Anonymous
	case "AnonHugePages":
		return &c.AnonHuge
	case "LazyFree":
		return &c.LazyFree
	case "Swap":
		return &c.Swap
	case "SwapPss":
		return &c.SwapPSS
	case "Locked":
		return &c.Locked
	}
	return nil
}

// CompleteFromMappings fills in the totals that a kernel's rollup lacks, or all
// of them where there is no rollup. Each mapping is rounded down to a kB, so
// these sums run a little low.
func CompleteFromMappings(c *model.Counters, maps []model.Mapping) {
	sum := func(counter *model.Amount, of func(*model.Mapping) int64) {
		if counter.IsKnown() {
			return
		}
		var total int64
		for i := range maps {
			total += of(&maps[i])
		}
		*counter = model.Known(total)
	}
	sum(&c.RSS, func(m *model.Mapping) int64 { return m.RSS })
	sum(&c.PSS, func(m *model.Mapping) int64 { return m.PSS })
	sum(&c.PrivateClean, func(m *model.Mapping) int64 { return m.PrivateClean })
	sum(&c.PrivateDirty, func(m *model.Mapping) int64 { return m.PrivateDirty })
	sum(&c.SharedClean, func(m *model.Mapping) int64 { return m.SharedClean })
	sum(&c.SharedDirty, func(m *model.Mapping) int64 { return m.SharedDirty })
	sum(&c.Anonymous, func(m *model.Mapping) int64 { return m.Anonymous })
	sum(&c.Swap, func(m *model.Mapping) int64 { return m.Swap })
	sum(&c.SwapPSS, func(m *model.Mapping) int64 { return m.SwapPSS.Or(model.Known(m.Swap)).OrZero() })
	sum(&c.PSSAnon, (*model.Mapping).AnonymousPSS)
	sum(&c.PSSShmem, func(m *model.Mapping) int64 {
		if !model.Under(m.Category, model.CategoryShared) {
			return 0
		}
		return m.PSS - m.AnonymousPSS()
	})
	c.PSSFile = c.PSSFile.Or(model.Known(max(0, c.PSS.OrZero()-c.PSSAnon.OrZero()-c.PSSShmem.OrZero())))
}

// MappedWrites returns the least that a process has written to files through mappings, from the text of /proc/PID/io.
func MappedWrites(text []byte) int64 {
	return max(0, keyed(text, "write_bytes:").OrZero()-keyed(text, "wchar:").OrZero())
}

// HugeFaults returns how many transparent huge pages faults have made, from the text of /proc/vmstat.
func HugeFaults(text []byte) int64 { return keyed(text, "thp_fault_alloc").OrZero() }

// Switches returns how often a thread has gone to sleep, from the text of its status.
func Switches(text []byte) model.Amount {
	const key = "\nvoluntary_ctxt_switches:"
	return keyed(text[bytes.LastIndex(text, []byte(key))+1:], key[1:])
}
