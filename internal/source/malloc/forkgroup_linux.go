package malloc

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
	"github.com/memcensus/memcensus/internal/symbol"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/untrusted"
)

const (
	maxMembers   = 1 << 15
	maxAnnounced = 1 << 10
	maxPID       = 1 << 22
	vdsoName     = "linux-vdso.so.1"
	// forkTimeout is how long a child may take to send its first event. After it the fork is
	// taken to have failed.
	forkTimeout = 30 * time.Second
)

// forkGroup is a program and the descendants that it forked. They share an arena.
type forkGroup struct {
	hello  wire.Hello
	user   untrusted.User
	memory []byte
	arena  *wire.Arena // nil once it is released
	// program is its executable, if that may hold an allocator which the shim does not see.
	program *symbol.Binary
	// failure says why the arena is not being read, if that is not our choice.
	failure string
	// attached is true if the program had been running before the shim came.
	attached bool
	sentinel *sentinel // only an attached group has one

	// root is the program that made the arena. announced holds the children whose fork has begun,
	// and that have not yet sent an event.
	root      *process
	members   map[uint32]*process
	announced map[uint32]*process
	latest    *process // the member that wrote the last event

	lastRead time.Time
	pause    time.Duration // how long the arena can go unread
}

func newForkGroup(h handshake) *forkGroup {
	g := &forkGroup{
		hello: h.Hello, user: h.user, memory: h.memory,
		members: map[uint32]*process{}, announced: map[uint32]*process{},
		lastRead: time.Now(), pause: firstPause,
	}
	if h.memory == nil {
		g.failure = "not profiled: " + h.refusal.Error()
	} else {
		g.arena = wire.NewArena(h.memory)
	}
	return g
}

func (g *forkGroup) isEmpty() bool { return len(g.members) == 0 && len(g.announced) == 0 }

// endedMembers returns those that can write no more, oldest first.
func (g *forkGroup) endedMembers() (over []*process) {
	for _, p := range g.members {
		if p.isOver {
			over = append(over, p)
		}
	}
	slices.SortFunc(over, func(a, b *process) int { return cmp.Compare(a.id, b.id) })
	return over
}

func (g *forkGroup) remove(p *process) {
	delete(g.members, p.id)
	g.latest = nil
}

// release switches off whoever still writes to the arena, and lets go of it.
func (g *forkGroup) release() {
	if g.sentinel != nil {
		g.sentinel.dismiss()
		g.sentinel = nil
	}
	if g.arena != nil {
		g.arena.Close()
		// The program may run on for long, and needs only the header to know that it is off.
		_ = unix.Madvise(g.memory[wire.HeaderBytes:], unix.MADV_REMOVE)
		_ = unix.Munmap(g.memory) // fails only for memory that Mmap did not return
	}
	g.arena, g.memory, g.pause = nil, nil, longestPause
	clear(g.announced)
}

// read applies the events that are waiting in the arena.
func (g *forkGroup) read(s *Source, now time.Time) {
	if g.arena == nil {
		return
	}
	filled, err := g.arena.Read(now, func(events []wire.Event) { g.dispatch(s, events, now) })
	if err != nil {
		g.failure = "its profile stops early: the program wrote over the profiler's buffer, " +
			"which points to a memory error in it"
		g.release()
		return
	}
	for _, p := range g.members {
		p.heap.Lost += g.arena.TakeLost(p.id)
	}
	// A slot that was never finished does not say whose it was.
	g.root.heap.Lost += g.arena.TakeAbandoned()
	maps.DeleteFunc(g.announced, func(_ uint32, child *process) bool { return now.Sub(child.forkedAt) > forkTimeout })
	g.adjustPause(filled, now)
}

func (g *forkGroup) dispatch(s *Source, events []wire.Event, now time.Time) {
	if g.latest != nil {
		g.latest.heap.Prefetch(events)
	}
	for i := range events {
		event := &events[i]
		if g.latest == nil || g.latest.id != event.Process {
			g.latest = g.members[event.Process]
		}
		switch p := g.latest; {
		case p == nil:
			g.adopt(s, event)
		case event.Kind <= wire.Remapped:
			p.heap.Apply(event)
		default:
			g.apply(s, p, event, now)
		}
	}
}

// adjustPause sets the pause from the rate at which the ring filled. It lengthens
// slowly, since a busy program that paused will be busy again.
func (g *forkGroup) adjustPause(filled float64, now time.Time) {
	elapsed := max(now.Sub(g.lastRead), shortestPause)
	g.lastRead = now
	g.pause = min(g.pause+elapsed, longestPause)
	if filled > 0 {
		g.pause = max(min(g.pause, time.Duration(float64(elapsed)*targetFill/filled)), shortestPause)
	}
}

// apply handles an event that is not about blocks or mappings.
func (g *forkGroup) apply(s *Source, p *process, event *wire.Event, now time.Time) {
	switch event.Kind {
	case wire.StoodAside:
		p.stoodAside = "its profile stops early: " + explainAside(wire.Aside(event.Address))
		p.hasMemoryLimit = wire.Aside(event.Address) == wire.AsideMemoryLimit
	case wire.KeptOut:
		s.noteKeptOut(p, event, now)
	case wire.Filtered:
		p.hasFilter = true
	case wire.LinkedInUse:
		p.usesLinked = true
	case wire.PythonSeen:
		p.python = wire.Python(event.Address)
	case wire.Leaving:
		p.hasLeft = true
		p.heap.Apply(event)
	case wire.Forking:
		if len(g.announced) < maxAnnounced {
			g.announced[uint32(event.Address)] = p.fork(now)
		}
	case wire.Module:
		if module, ok := wire.ParseModule(event.Payload); ok {
			p.heap.Load(module, s.open(g.locate(p, module)))
		}
	default:
		p.heap.Apply(event)
	}
}

// locate returns where to find the file of a module that a member has loaded.
func (g *forkGroup) locate(p *process, module wire.LoadedModule) symbol.Location {
	path := module.Path
	switch {
	case path == "":
		path = g.hello.Executable
	case filepath.IsAbs(path), path == vdsoName:
	default:
		path = cmp.Or(mappedPath(p.proc.PID, module.Start, filepath.Base(path)), filepath.Join(g.hello.Directory, path))
	}
	return symbol.Location{Path: path, BuildID: module.BuildID, PID: p.proc.PID, User: g.user}
}

// adopt handles an event from a process that is no member: it may be a new child.
func (g *forkGroup) adopt(s *Source, event *wire.Event) {
	if event.Kind != wire.Born || len(g.members) >= maxMembers {
		return
	}
	child := g.announced[event.Process]
	delete(g.announced, event.Process)
	if child == nil {
		// A bare clone is not announced, so the parent as it is now must do.
		parent := cmp.Or(g.members[uint32(event.Address)], g.root)
		child = parent.fork(time.Now())
	}
	child.id = event.Process
	child.proc.Start = time.Since(s.host.Start())
	child.setPaused(child.heap.Paused)
	g.members[child.id] = child

	pid := int(event.Size % maxPID)
	child.nameGenerated(pid, s.host.Start())
	child.isLocal = child.isLocal && !isForkedElsewhere(pid, child.proc.PPID)
	if child.isLocal {
		child.proc.PID = pid
		s.follow(child)
	} else {
		child.innerPID = pid
		s.foreign = append(s.foreign, child)
	}
}

// mappedPath returns the full path of the file with this base name that is mapped at start, or "".
func mappedPath(pid int, start uint64, base string) string {
	mappings, _ := procfs.ReadMaps(pid)
	if m := target.MappingAt(mappings, start); m != nil && m.Start == start {
		if path := strings.TrimSuffix(m.Path, target.DeletedSuffix); filepath.Base(path) == base {
			return path
		}
	}
	return ""
}
