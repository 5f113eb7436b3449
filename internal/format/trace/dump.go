package trace

import (
	"slices"
	"strconv"

	"github.com/memcensus/memcensus/internal/format/mapped"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

// Dump gathers the records of one dump.
type Dump struct {
	// Outline is true if only the totals are wanted, so that one node of a graph is
	// enough, unless it has the node "tracing", which is discounted.
	Outline bool
	Trigger model.Trigger
	Detail  model.Detail

	processes map[int]*Process
	// names holds recent results of Name, by a cheap hash.
	names [1 << 10]string
	// spareEntries is handed out to many nodes, to save an allocation for each.
	spareEntries []model.Entry
}

// Process is one process of a Dump.
type Process struct {
	model.ProcessSample
	// Answered is true if it sent a graph, even an empty one.
	Answered bool
	// HasDialect is true if the trace states its dialect, as our own exports do. Otherwise that is inferred.
	HasDialect bool
	// PrivateFootprint is Chromium's RssAnon + VmSwap.
	PrivateFootprint model.Amount
	// MapsHavePSS is false for mappings that have only some of the kernel's counters.
	MapsHavePSS bool

	isOutline bool
	anonymous int64 // the proportional sum of its mappings
	samples   map[sampleKey]int
}

type sampleKey struct {
	heap, thread, class string
	stack               *model.Stack
}

// Process returns the process with a pid, and adds it if it is new.
func (d *Dump) Process(pid int) *Process {
	if d.processes[pid] == nil {
		d.processes[pid] = &Process{isOutline: d.Outline}
	}
	return d.processes[pid]
}

// Name returns text as a string, for the few names that a dump repeats many times.
func (d *Dump) Name(text []byte) string {
	n := len(text)
	if n == 0 {
		return ""
	}
	name := &d.names[(n*131+int(text[0])*31+int(text[n/2])*7+int(text[n-1]))%len(d.names)]
	if *name != string(text) {
		*name = string(text)
	}
	return *name
}

// The problems that both formats have.
const (
	DamagedRecord = "a record of it in the trace is damaged; what could be read is shown"
	TooManyRows   = "it has over the limit of 4 million nodes, edges or mappings, which are left out"
	FullNode      = "a node of it has reached the limit of 1,024 entries, and any more are left out"
	impossible    = "the trace gives it a negative or impossible amount of memory"
	unanswered    = "it did not answer the memory dump, so it was hung, busy or crashing; only the system's counters are shown"
	unmeasured    = "the trace has no system counters for it; it may have ended or crashed during the dump"
)

// Flag notes a problem once.
func (p *Process) Flag(text string) {
	if problem := (model.Problem{Source: "trace", Text: text}); !slices.Contains(p.Problems, problem) {
		p.Problems = append(p.Problems, problem)
	}
}

// maxAmount is beyond any machine, and leaves room for sums.
const maxAmount = 1 << 50

// Bytes returns count times unit. What cannot be memory is flagged, and kept as
// far as 64 bits hold it.
func (p *Process) Bytes(count uint64, unit int64) int64 {
	if count > uint64(maxAmount/unit) {
		p.Flag(impossible)
	}
	return int64(count) * unit
}

// KeepsEntry reports whether an entry is to be stored. The entry "size" becomes the node's own size
// instead, and an effective size is always computed anew.
func KeepsEntry(node *model.Node, entry model.Entry) bool {
	if entry.Name == "size" && !entry.IsText {
		node.Size = node.Size.Or(model.Known(entry.Number))
		return false
	}
	return entry.Name != "effective_size"
}

// SetEntries gives a node a copy of its entries. A size that cannot be one takes no
// part in sums, so it is kept among them.
func (d *Dump) SetEntries(node *model.Node, entries []model.Entry) {
	const entriesAtOnce = 256
	if len(entries) > len(d.spareEntries) {
		d.spareEntries = make([]model.Entry, max(len(entries), entriesAtOnce))
	}
	if n := copy(d.spareEntries, entries); n > 0 {
		node.Entries, d.spareEntries = d.spareEntries[:n:n], d.spareEntries[n:]
	}
	const name = "reported_size"
	size := node.Size.OrZero()
	if (size < 0 || size > maxAmount) && !slices.ContainsFunc(entries, func(e model.Entry) bool { return e.Name == name }) {
		node.Entries = append(node.Entries, model.Entry{Name: name, Text: strconv.FormatInt(size, 10), IsText: true})
	}
}

// AddMapping adds a region with the sizes that Chromium writes.
func (p *Process) AddMapping(m *model.Mapping) {
	m.RSS = max(m.RSS, m.PrivateClean+m.PrivateDirty+m.SharedClean+m.SharedDirty)
	mapped.GuessAnonymous(m)
	p.anonymous += m.AnonymousPSS() + m.Swap
	// The totals need of the private ones only that sum.
	if !p.isOutline || len(p.Maps) == 0 || m.Perms&model.PermShared != 0 {
		p.Maps = append(p.Maps, *m)
	}
}

// Perms converts Chromium's protection flags.
func Perms(flags uint64) model.Perms {
	perms := model.Perms(flags) & (model.PermRead | model.PermWrite | model.PermExec)
	if flags&MayShare != 0 {
		perms |= model.PermShared
	}
	return perms
}

// MayShare is the protection flag of a shared mapping.
const MayShare = 128

// Profile returns the profile of a heap, and adds it if it is new.
func (p *Process) Profile(heap string) *model.Profile {
	at := slices.IndexFunc(p.Profiles, func(profile model.Profile) bool { return profile.Heap == heap })
	if at < 0 {
		at, p.Profiles = len(p.Profiles), append(p.Profiles, model.Profile{Heap: heap})
	}
	return &p.Profiles[at]
}

// AddSample adds to the counters of the sample's stack, thread and class.
func (p *Process) AddSample(heap string, sample model.Sample) {
	profile, key := p.Profile(heap), sampleKey{heap, sample.Thread, sample.Class, sample.Stack}
	at, seen := p.samples[key]
	if !seen {
		if p.samples == nil {
			p.samples = map[sampleKey]int{}
		}
		p.samples[key], profile.Samples = len(profile.Samples), append(profile.Samples, sample)
		return
	}
	sum := &profile.Samples[at]
	sum.AllocatedBytes += sample.AllocatedBytes
	sum.AllocatedCount += sample.AllocatedCount
	sum.FreedBytes += sample.FreedBytes
	sum.FreedCount += sample.FreedCount
}

// complete derives what follows from all of the process's records.
func (p *Process) complete(standIn metric, othersAnswered, othersMeasured bool) {
	if !p.HasDialect {
		wellknown.InferDialect(&p.Report)
	}
	p.StandIn = standIn.of(p)
	mapped.Categorize(p.Maps)
	if p.MapsHavePSS {
		mapped.Sum(&p.ProcessSample)
	}
	p.RSSAnon = p.RSSAnon.Or(p.PrivateFootprint.Plus(model.Known(-p.Swap.OrZero())))
	switch measured := p.StandIn.IsKnown(); {
	case measured && othersAnswered && !p.Answered:
		p.Flag(unanswered)
	case !measured && othersMeasured && p.Answered:
		p.Missing = unmeasured
	}
}
