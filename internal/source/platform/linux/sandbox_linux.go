package linux

import (
	"slices"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
)

// gVisor counts a shared page in full for each process that maps it, and anonymous memory in blocks of
// 2 MiB, of which one page may have been touched. Only its total for the whole sandbox counts each page
// once. So all processes are read, the target's or not, and their sizes are cut down to that total.

const sandboxBlock = 2 << 20

// sandbox is what the last dump has shown of a gVisor sandbox.
type sandbox struct {
	// besideTarget is the part of the sandbox's total that was not the footprint, and ownRSS our size then.
	besideTarget, ownRSS int64
	// margin is how far the footprint may have been off.
	margin int64
}

func (f *files) readSandboxMemory() (total, inFiles int64) {
	text, _ := f.read("/proc/meminfo")
	all, files := procfs.SandboxMemory(text)
	return all.OrZero(), files.OrZero()
}

func (f *files) readOwnRSS() int64 {
	text, _ := f.read("/proc/self/status")
	return procfs.ParseStatus(text).RSS.OrZero()
}

// padding returns the part of a mapping that is most likely untouched: its last block.
func padding(m *model.Mapping) int64 { return max(0, min(m.Anonymous, sandboxBlock)-pageSize) }

// pool is memory that several processes may each count: that of relatives by fork, or one shared object.
type pool struct {
	// counted is the sum over its processes. What it really holds lies between least and most, but for padding.
	counted, least, most, padding int64
}

func (p *pool) add(bytes, padding int64) {
	p.counted, p.least, p.padding = p.counted+bytes, max(p.least, bytes), p.padding+padding
	p.most = p.counted
}

// cuts says which parts are taken off, each from 0 to 1: of what may be repeated, then of padding, then of all.
type cuts struct{ repeated, padding, all float64 }

// fitPools returns the cuts that bring the pools down to a total.
func fitPools(pools []*pool, total int64) (c cuts) {
	part := func(of func(*pool) float64) float64 {
		excess, available := -float64(total), 0.0
		for _, p := range pools {
			excess, available = excess+float64(c.apply(p, p.counted, p.padding)), available+of(p)
		}
		return max(0, min(1, excess/max(1, available)))
	}
	c.repeated = part(func(p *pool) float64 { return float64(p.most - p.least) })
	c.padding = part(func(p *pool) float64 { return c.distinct(p) * float64(p.padding) })
	c.all = part(func(p *pool) float64 { return float64(c.apply(p, p.counted, p.padding)) })
	return c
}

// distinct returns the part of a pool's count that is no repetition.
func (c cuts) distinct(p *pool) float64 {
	return (float64(p.most) - c.repeated*float64(p.most-p.least)) / float64(max(1, p.counted))
}

// apply returns what remains of some of a pool's bytes.
func (c cuts) apply(p *pool, bytes, padding int64) int64 {
	return int64(c.distinct(p) * (float64(bytes) - c.padding*float64(padding)) * (1 - c.all))
}

// census is the pools of all processes in the sandbox.
type census struct {
	families map[uint64]*pool // by StartStack
	objects  map[objectKey]*pool
	all      []*pool
	cuts     cuts
}

func poolOf[K comparable](c *census, pools map[K]*pool, key K) *pool {
	if pools[key] == nil {
		pools[key] = &pool{}
		c.all = append(c.all, pools[key])
	}
	return pools[key]
}

// isNameless is true of the objects that gVisor counts as anonymous memory, and not as files.
func (u *use) isNameless() bool { return u.kind == model.AnonymousShared || u.kind == model.SysV }

// enter adds a process, and returns the most that it can hold.
func (c *census) enter(m *member) (most int64) {
	r := m.reading
	most = r.counters.Anonymous.Or(m.status.RSS).OrZero()
	poolOf(c, c.families, m.stat.StartStack).add(most, r.padding)
	for i := range r.mapped {
		if u := &r.mapped[i]; u.isNameless() {
			object := poolOf(c, c.objects, u.key)
			object.add(u.RSS, 0)
			object.most = max(object.least, min(object.most, u.length))
			most += u.RSS
		}
	}
	return most
}

// shareOut turns a process's reading into proportional sizes, and returns their sum. It forgets the
// counters that only repeat the RSS.
func (c *census) shareOut(m *member) (share int64) {
	r, family := m.reading, c.families[m.stat.StartStack]
	if r.failure != "" {
		return 0
	}
	share = c.cuts.apply(family, r.counters.Anonymous.OrZero(), r.padding)
	r.maps = slices.Clone(r.maps)
	for i := range r.maps {
		mapping := &r.maps[i]
		own := c.cuts.apply(family, mapping.Anonymous, padding(mapping))
		mapping.PSS, mapping.PSSDirty = mapping.RSS-mapping.Anonymous+own, model.Known(own)
	}
	r.counters = model.Counters{
		RSS: r.counters.RSS, Anonymous: r.counters.Anonymous, PSSAnon: model.Known(share), PSSShmem: model.Known(0),
	}
	// Polls have only the RSS, with files and shared memory.
	m.anonymousThen = r.counters.RSS.OrZero()
	m.borneByOthers = m.anonymousThen - share
	for i := range r.mapped {
		u := &r.mapped[i]
		if u.isNameless() {
			u.PSS = int64(c.cuts.distinct(c.objects[u.key]) * float64(u.RSS))
			share += u.PSS
		}
		r.counters.PSSShmem.Add(u.PSS)
	}
	return share
}

// fitToSandbox corrects the fresh readings of a dump. It returns the sandbox's total at the time of
// those, and how far their sum may be off.
func (d *reader) fitToSandbox(entries []entry) (total, margin int64) {
	c := &census{families: map[uint64]*pool{}, objects: map[objectKey]*pool{}}
	isMember := map[int]bool{}
	var ours, others, unmapped, inMappedFiles, estimate int64
	for i := range entries {
		isMember[entries[i].proc.PID] = true
		if entries[i].isRead {
			ours += c.enter(&entries[i].member)
		}
	}
	pids, _ := d.files.listNumbers("/proc")
	for _, pid := range pids {
		if !isMember[pid] {
			other := &member{tid: pid, dir: procDir(pid), stat: procfs.StatOf(pid)}
			other.status = procfs.ParseStatus(procfs.Text(pid, "status"))
			d.readDeeply(other, model.Light)
			others += c.enter(other)
		}
	}
	total, d.inSandboxFiles = d.files.readSandboxMemory()
	anonymous := total - d.inSandboxFiles
	c.cuts = fitPools(c.all, anonymous)
	for i := range entries {
		if e := &entries[i]; e.isRead {
			inMappedFiles += e.reading.counters.PSSFile.OrZero()
			estimate += c.shareOut(&e.member)
			for j := range e.reading.mapped {
				if u := &e.reading.mapped[j]; u.isNameless() {
					unmapped += u.length - u.RSS // a process that has ended may have filled it
				}
			}
		}
	}
	least, most := max(0, anonymous-others), min(anonymous, ours+unmapped)
	// A poll can take the pages of a file for growth, as far as other processes have grown.
	margin = max(pageSize, estimate-least, most-estimate, min(inMappedFiles, others))
	return min(total, ours+others+d.inSandboxFiles), margin
}

// sizeInSandbox sizes an object, and returns how far that may be off. gVisor gives a file's length
// for what it occupies.
func (o *object) sizeInSandbox(inFiles int64) (margin int64) {
	length, isFile := o.Size.Get()
	if !isFile {
		o.Size = model.Known(o.totalPSS)
		return 0
	}
	if length > inFiles {
		o.Size = model.Known(o.largestRSS)
	}
	return max(0, min(length, inFiles)-o.largestRSS)
}

// holdToSandbox keeps a poll from rising further than the sandbox's total has since the last dump, as it would
// when a process maps pages that are there already. It returns how much more the total allows.
func (g *Group) holdToSandbox() (room int64) {
	if !procfs.IsGVisor() || !g.active || !g.isCalibrated {
		return 0
	}
	total, _ := g.files.readSandboxMemory()
	ownGrowth := max(0, g.files.readOwnRSS()-g.sandbox.ownRSS)
	room = total - g.sandbox.besideTarget - ownGrowth - g.sizes.bytes
	growth := func(m *member) int64 {
		if !m.measurable() {
			return 0
		}
		return max(0, min(m.anonymous()-m.anonymousThen, m.privateEstimate()))
	}
	var grown int64
	for _, m := range g.members {
		// The last cut is taken back, since the total may have caught up.
		m.borneByOthers, m.cut = m.borneByOthers-m.cut, 0
		if m.measurable() {
			room, grown = room-m.privateEstimate(), grown+growth(m)
		}
	}
	for _, m := range g.members {
		if room < 0 && growth(m) > 0 {
			m.cut = int64(float64(growth(m)) * min(1, float64(-room)/float64(grown)))
			m.borneByOthers += m.cut
			m.since.Proven.Bytes = min(m.since.Proven.Bytes, m.share())
		}
	}
	return max(0, room+ownGrowth) // our RSS may have grown more than we have
}
