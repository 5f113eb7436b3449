package census

import "github.com/memcensus/memcensus/internal/model"

// The kinds of table, and below them the columns of each. Both are part of the
// file format: add at the end, and never reorder.
const (
	kindDump = iota + 1
	kindCgroup
	kindObjects
	kindProcesses
	kindDepartures
	kindHoldings
	kindMaps
	kindNodes
	kindEntries
	kindRanges
	kindEdges
	kindProblems
	kindProfiles
	kindSamples
	kindDevices
	kindContexts
	kindPageEntries
	kindAttributions
	kindLifetimes
	kindHeaps
	kindHeapParts
	kindHeapNames
	kindUsage
	kindSizeClasses
	kindOwners
)

// The slots keep apart the tables that one proc can have in one dump.
const (
	slotRunning = iota
	slotHeapPeak
	slotFinal
)

// codec walks a dump in either direction. The functions below visit each value
// of a row in turn, and through children the rows of other tables that belong
// to it.
type codec struct {
	writer *segmentWriter // nil when reading
	reader *segmentReader
	// proc and slot name the tables of the process being visited.
	proc model.ProcessID
	slot uint32
}

func (k *codec) dumpColumns(c *cursor, d *model.Dump) {
	c.flags(&d.ModulesOnly, &d.ExclusiveIsFloor, &d.HeapPeak)
	c.amounts(&d.Exclusive)
	var cgroups []model.Cgroup
	if d.Cgroup != nil {
		cgroups = []model.Cgroup{*d.Cgroup}
	}
	children(k, c, kindCgroup, &cgroups, cgroupColumns)
	if c.writer == nil && len(cgroups) > 0 {
		d.Cgroup = &cgroups[0]
	}
	children(k, c, kindObjects, &d.Objects, objectColumns)
	children(k, c, kindProcesses, &d.Processes, k.processColumns)
	children(k, c, kindDepartures, &d.Departed, k.departureColumns)
	children(k, c, kindContexts, &d.WebPage.Contexts, contextColumns)
	children(k, c, kindPageEntries, &d.WebPage.Entries, k.pageEntryColumns)
	children(k, c, kindHeaps, (*[]model.Heap)(&d.Heaps), k.heapColumns)
	numbers(c, &d.Margin)
}

func (k *codec) heapColumns(c *cursor, h *model.Heap) {
	texts(c, &h.Name, &h.Title, &h.Parent)
	c.flags(&h.Collected, &h.JIT, &h.StaleCounters, &h.Reserves)
	texts(c, &h.Usage)
	numbers(c, &h.Colour)
	numbers(c, &h.RowDepth)
	texts(c, &h.LibraryFrames, &h.RuntimeFrames, &h.ProfileAdvice)
	children(k, c, kindHeapParts, &h.Parts, partColumns)
	children(k, c, kindHeapNames, &h.Objects, nameColumns)
	children(k, c, kindHeapNames, &h.Segments, nameColumns)
	texts(c, &h.ClosureFrames, &h.TrimAdvice)
	c.flags(&h.SpillsToMalloc)
}

func partColumns(c *cursor, p *model.Part) {
	texts(c, &p.Path)
	texts(c, &p.Role)
	texts(c, &p.Usage)
	texts(c, &p.Advice)
}

func nameColumns(c *cursor, name *string) { texts(c, name) }

func usageColumns(c *cursor, u *model.UsagePart) {
	texts(c, &u.Category)
	numbers(c, &u.Bytes)
	texts(c, &u.Method, &u.Platform)
}

func cgroupColumns(c *cursor, g *model.Cgroup) {
	texts(c, &g.Path)
	numbers(c, &g.Version)
	c.amounts(&g.Usage, &g.Limit, &g.OOMKills, &g.Anon, &g.Shmem, &g.Cache, &g.Kernel)
}

func objectColumns(c *cursor, o *model.Object) {
	numbers(c, &o.ID)
	numbers(c, &o.File.Device, &o.File.Inode)
	texts(c, &o.Kind)
	texts(c, &o.Name, &o.Path)
	c.amounts(&o.Size)
	c.flags(&o.Counted, &o.Observer, &o.UsedOutside)
}

func (k *codec) processColumns(c *cursor, p *model.ProcessSample) {
	numbers(c, &p.Proc, &p.Borrows)
	texts(c, &p.Missing)
	c.flags(&p.Gone, &p.Observer)
	c.amounts(&p.RSS, &p.RSSAnon, &p.RSSFile, &p.RSSShmem, &p.Swap, &p.PageTables, &p.Hugetlb,
		&p.PeakRSS, &p.FaultCount, &p.ThreadCount,
		&p.PSS, &p.PSSAnon, &p.PSSFile, &p.PSSShmem, &p.PSSDirty,
		&p.PrivateClean, &p.PrivateDirty, &p.SharedClean, &p.SharedDirty,
		&p.Anonymous, &p.AnonHuge, &p.LazyFree, &p.SwapPSS, &p.Locked, &p.BorneByOthers)
	own := k.of(p.Proc, slotRunning)
	children(own, c, kindHoldings, &p.Holdings, holdingColumns)
	children(own, c, kindMaps, &p.Maps, mappingColumns)
	children(own, c, kindNodes, &p.Nodes, own.nodeColumns)
	children(own, c, kindEdges, &p.Edges, edgeColumns)
	children(own, c, kindProblems, &p.Problems, problemColumns)
	children(own, c, kindProfiles, &p.Profiles, own.profileColumns)
	c.amounts(&p.StandIn)
	children(own, c, kindDevices, &p.Devices, deviceColumns)
	numbers(c, &p.Requested)
	texts(c, &p.RequestedPath)
	c.amounts(&p.CPUTime)
	numbers(c, &p.ReadAfter, &p.AnsweredAfter)
	texts(c, &p.Dialect)
	children(own, c, kindHeaps, (*[]model.Heap)(&p.Heaps), own.heapColumns)
	children(own, c, kindUsage, &p.Usage, usageColumns)
	children(own, c, kindSizeClasses, &p.SizeClasses, sizeClassColumns)
	children(own, c, kindOwners, &p.Owners, ownerColumns)
}

func ownerColumns(c *cursor, o *model.Owner) {
	texts(c, &o.Module, &o.Function, &o.Category)
	numbers(c, &o.Bytes, &o.Swapped)
	c.flags(&o.MapsForHeap)
	numbers(c, &o.Object.Device, &o.Object.Inode)
}

func sizeClassColumns(c *cursor, s *model.SizeClass) {
	texts(c, &s.Allocator)
	numbers(c, &s.Size, &s.Count, &s.Bytes, &s.Free)
}

func deviceColumns(c *cursor, d *model.DeviceMemory) {
	texts(c, &d.Device, &d.Region)
	numbers(c, &d.ID)
	c.amounts(&d.Bytes, &d.Allocated, &d.Shared)
}

func (k *codec) departureColumns(c *cursor, d *model.Departure) {
	numbers(c, &d.Proc)
	c.flags(&d.Final)
	own := k.of(d.Proc, slotHeapPeak)
	if d.Final {
		own.slot = slotFinal
	}
	children(own, c, kindProblems, &d.Problems, problemColumns)
	children(own, c, kindProfiles, &d.Profiles, own.profileColumns)
}

func holdingColumns(c *cursor, h *model.Holding) {
	numbers(c, &h.Object)
	numbers(c, &h.PSS, &h.RSS)
}

func mappingColumns(c *cursor, m *model.Mapping) {
	numbers(c, &m.Start, &m.Size, &m.Offset, &m.File.Device, &m.File.Inode)
	numbers(c, &m.Perms)
	c.flags(&m.Pinned, &m.NoReserve, &m.DontFork)
	texts(c, &m.Path, &m.BuildID, &m.Category)
	numbers(c, &m.RSS, &m.PSS, &m.PrivateClean, &m.PrivateDirty, &m.SharedClean, &m.SharedDirty,
		&m.Anonymous, &m.LazyFree, &m.Swap, &m.PrivateHugetlb, &m.SharedHugetlb)
	c.amounts(&m.PSSDirty, &m.SwapPSS)
}

func (k *codec) nodeColumns(c *cursor, n *model.Node) {
	texts(c, &n.Path)
	// The usual id follows from the path, and so is stored as 0.
	usual := model.NodeID(n.Path)
	id := n.ID ^ usual
	numbers(c, &id)
	if c.writer == nil {
		n.ID = id ^ usual
	}
	c.amounts(&n.Size)
	c.flags(&n.Weak)
	numbers(c, &n.Segment.Device, &n.Segment.Inode, &n.PrivateElements)
	children(k, c, kindEntries, &n.Entries, entryColumns)
	children(k, c, kindRanges, &n.Ranges, rangeColumns)
	texts(c, &n.Kind)
	c.flags(&n.View)
	texts(c, &n.Unit, &n.Description)
}

func entryColumns(c *cursor, e *model.Entry) {
	texts(c, &e.Name, &e.Unit, &e.Text)
	numbers(c, &e.Number)
	c.flags(&e.IsText, &e.Private)
}

func rangeColumns(c *cursor, r *model.Range) {
	numbers(c, &r.Start, &r.Size)
	texts(c, &r.Category)
	c.amounts(&r.Resident)
}

func edgeColumns(c *cursor, e *model.Edge) {
	numbers(c, &e.Source, &e.Target)
	numbers(c, &e.Importance)
	c.flags(&e.Overridable)
}

func problemColumns(c *cursor, p *model.Problem) {
	texts(c, &p.Source, &p.Text)
	c.flags(&p.Informational, &p.Paused)
}

func (k *codec) profileColumns(c *cursor, p *model.Profile) {
	texts(c, &p.Heap)
	numbers(c, &p.Interval, &p.Lost)
	children(k, c, kindSamples, &p.Samples, sampleColumns)
	numbers(c, &p.Grain)
	children(k, c, kindLifetimes, &p.Lifetimes, lifetimeColumns)
}

func lifetimeColumns(c *cursor, l *model.Lifetime) {
	numbers(c, &l.Sample)
	numbers(c, &l.Born, &l.Died)
	c.flags(&l.Freed)
	numbers(c, &l.Bytes, &l.Count)
}

func sampleColumns(c *cursor, s *model.Sample) {
	c.stack(&s.Stack)
	texts(c, &s.Thread, &s.Class)
	numbers(c, &s.AllocatedBytes, &s.AllocatedCount, &s.FreedBytes, &s.FreedCount)
	c.amounts(&s.Reported)
	texts(c, &s.Reporters, &s.Loader)
	c.amounts(&s.MinLength, &s.MaxLength, &s.Resident)
}
