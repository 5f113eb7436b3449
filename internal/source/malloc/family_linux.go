package malloc

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
	"github.com/memcensus/memcensus/internal/symbol"
	"github.com/memcensus/memcensus/internal/untrusted"
)

const (
	maxMembers = 1 << 15
	maxUnborn  = 1 << 10
	maxPID     = 1 << 22
	vdsoName   = "linux-vdso.so.1"
	// forkTimeout is how long a child may take to speak up. After it the fork is
	// taken to have failed.
	forkTimeout = 30 * time.Second
)

// family is a program and the descendants that it forked. They share an arena.
type family struct {
	hello  wire.Hello
	user   untrusted.User
	memory []byte
	arena  *wire.Arena // nil once it is released
	// program is its executable, unless the shim has said that it sees no allocations.
	program *symbol.Binary
	// failure says why the arena is not being read, if that is not our choice.
	failure string
	// attached is true if the program had been running before the shim came.
	attached bool
	sentinel *sentinel // only an attached family has one

	founder *process
	members map[uint32]*process
	unborn  map[uint32]*process
	latest  *process // the member that wrote the last event

	lastRead time.Time
	rest     time.Duration // how long the arena can go unread
}

func newFamily(a arrival) *family {
	f := &family{
		hello: a.Hello, user: a.user, memory: a.memory, members: map[uint32]*process{}, unborn: map[uint32]*process{},
		lastRead: time.Now(), rest: firstRest,
	}
	if a.memory == nil {
		f.failure = "not profiled: " + a.refusal
	} else {
		f.arena = wire.NewArena(a.memory)
	}
	return f
}

func (f *family) isExtinct() bool { return len(f.members) == 0 && len(f.unborn) == 0 }

func (f *family) membersOver() (over []*process) {
	for _, p := range f.members {
		if p.isOver {
			over = append(over, p)
		}
	}
	slices.SortFunc(over, func(a, b *process) int { return cmp.Compare(a.id, b.id) })
	return over
}

func (f *family) remove(p *process) {
	delete(f.members, p.id)
	f.latest = nil
}

// release switches off whoever still writes to the arena, and lets go of it.
func (f *family) release() {
	if f.sentinel != nil {
		f.sentinel.dismiss()
		f.sentinel = nil
	}
	if f.arena != nil {
		f.arena.Close()
		// The program may run on for long, and needs only the header to know that it is off.
		_ = unix.Madvise(f.memory[wire.HeaderBytes:], unix.MADV_REMOVE)
		_ = unix.Munmap(f.memory) // fails only for memory that Mmap did not return
	}
	f.arena, f.memory, f.rest = nil, nil, longestRest
	clear(f.unborn)
}

func (f *family) read(s *Source, now time.Time) {
	if f.arena == nil {
		return
	}
	filled, err := f.arena.Read(now, func(events []wire.Event) { f.dispatch(s, events, now) })
	if err != nil {
		f.failure = "its profile stops early: the program wrote over the profiler's buffer, which points to a memory error in it"
		f.release()
		return
	}
	for _, p := range f.members {
		p.heap.Lost += f.arena.TakeLost(p.id)
	}
	// A slot that was never finished does not say whose it was.
	f.founder.heap.Lost += f.arena.TakeAbandoned()
	for id, child := range f.unborn {
		if now.Sub(child.forkedAt) > forkTimeout {
			delete(f.unborn, id)
		}
	}
	f.pace(filled, now)
}

func (f *family) dispatch(s *Source, events []wire.Event, now time.Time) {
	if f.latest != nil {
		f.latest.heap.Prefetch(events)
	}
	for i := range events {
		event := &events[i]
		if f.latest == nil || f.latest.id != event.Process {
			f.latest = f.members[event.Process]
		}
		switch p := f.latest; {
		case p == nil:
			f.adopt(s, event)
		case event.Kind <= wire.Remapped:
			p.heap.Apply(event)
		default:
			f.apply(s, p, event, now)
		}
	}
}

// pace sets the rest from the rate at which the ring filled. It lengthens
// slowly, since a busy program that paused will be busy again.
func (f *family) pace(filled float64, now time.Time) {
	elapsed := max(now.Sub(f.lastRead), shortestRest)
	f.lastRead = now
	f.rest = min(f.rest+elapsed, longestRest)
	if filled > 0 {
		f.rest = max(min(f.rest, time.Duration(float64(elapsed)*targetFill/filled)), shortestRest)
	}
}

func (f *family) apply(s *Source, p *process, event *wire.Event, now time.Time) {
	switch event.Kind {
	case wire.StoodAside:
		p.stoodAside = "its profile stops early: " + explainAside(wire.Aside(event.Address))
		p.hasMemoryLimit = wire.Aside(event.Address) == wire.AsideMemoryLimit
	case wire.KeptOut:
		s.noteKeptOut(p, event, now)
	case wire.Filtered:
		p.hasFilter = true
	case wire.Leaving:
		p.hasLeft = true
		p.heap.Apply(event)
	case wire.Forking:
		if len(f.unborn) < maxUnborn {
			f.unborn[uint32(event.Address)] = p.fork(now)
		}
	case wire.Module:
		if module, ok := wire.ParseModule(event.Payload); ok {
			p.heap.Load(module, s.resolver.Open(f.locate(p, module)))
		}
	default:
		p.heap.Apply(event)
	}
}

func (f *family) locate(p *process, module wire.LoadedModule) symbol.Location {
	path := module.Path
	switch {
	case path == "":
		path = f.hello.Executable
	case filepath.IsAbs(path), path == vdsoName:
	default:
		path = cmp.Or(mappedPath(p.proc.PID, module.Start, filepath.Base(path)), filepath.Join(f.hello.Directory, path))
	}
	return symbol.Location{Path: path, BuildID: module.BuildID, PID: p.proc.PID, User: f.user}
}

// adopt handles an event from a process that is no member: it may be a new child.
func (f *family) adopt(s *Source, event *wire.Event) {
	if event.Kind != wire.Born || len(f.members) >= maxMembers {
		return
	}
	child := f.unborn[event.Process]
	delete(f.unborn, event.Process)
	if child == nil {
		// A bare clone is not announced, so the parent as it is now must do.
		parent := cmp.Or(f.members[uint32(event.Address)], f.founder)
		child = parent.fork(time.Now())
	}
	child.id = event.Process
	child.proc.Start = time.Since(s.host.Start())
	child.setPaused(child.heap.Paused)
	f.members[child.id] = child

	pid := int(event.Size % maxPID)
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
	maps, _ := procfs.ReadMaps(pid)
	for i := range maps {
		if path := strings.TrimSuffix(maps[i].Path, " (deleted)"); maps[i].Start == start && filepath.Base(path) == base {
			return path
		}
	}
	return ""
}
