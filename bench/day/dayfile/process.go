package dayfile

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

const (
	pageSize   = 4 * kib
	libraries  = 12
	codeBytes  = 512 * kib // of each library
	stackBytes = 132 * kib
)

var (
	roles      = []string{"api", "worker", "indexer", "mailer"}
	subsystems = []string{"cache", "sessions", "queues", "index", "buffers"}
)

// process is one made-up program. The writer is done with a dump when it returns,
// so the slices are used again.
type process struct {
	proc  model.ProcessInfo
	nodes []model.Node
	usual []int64 // the size around which each node moves
	moved []int64 // its size now, without any leak
	order []int   // of the nodes; the first tenth change
	maps  []model.Mapping
	leak  Leak
}

func newProcess(i int, random *rand.Rand) *process {
	p := &process{proc: model.ProcessInfo{
		ID: model.ProcessID(i + 1), Image: model.Image{PID: 1000 + i, StartStack: 0x7ffc_0000_0000, Forked: i > 0},
		PPID: 1, Name: "shop", Args: []string{"shop"}, Root: i == 0,
	}}
	if i > 0 {
		p.proc.PPID, p.proc.Parent, p.proc.Type = 1000, 1, roles[i%len(roles)]
	}
	for _, leak := range Leaks {
		if leak.PID == p.proc.PID {
			p.leak = leak
		}
	}
	for n := range Nodes {
		path := fmt.Sprintf("%s/pool-%d/part-%d", subsystems[n%5], n/5%4, n/20)
		p.nodes = append(p.nodes, model.Node{ID: model.NodeID(path), Path: path})
		p.usual = append(p.usual, 64*kib+random.Int64N(768*kib))
		p.moved, p.order = append(p.moved, p.usual[n]), append(p.order, n)
	}
	private := model.PermRead | model.PermWrite
	p.maps = []model.Mapping{{Start: 0x5600_0000_0000, Perms: private, Path: "[heap]", Category: model.CategoryMalloc}}
	for n := range uint64(libraries) {
		code := model.Mapping{
			Start: 0x7f00_0000_0000 + n*4*mib, Size: codeBytes, Perms: model.PermRead | model.PermExec,
			File: model.FileID{Device: 1, Inode: n + 1}, Path: fmt.Sprintf("/usr/lib/libshop%d.so", n), Category: model.CategoryCode,
			RSS: codeBytes, PSS: codeBytes / Processes, SharedClean: codeBytes,
		}
		data := model.Mapping{Start: code.End(), Offset: codeBytes, Perms: private, File: code.File, Path: code.Path, Category: code.Category}
		fill(&data, pageSize)
		p.maps = append(p.maps, code, data)
	}
	stack := model.Mapping{Start: p.proc.StartStack, Perms: private, Path: "[stack]", Category: model.CategoryStacks}
	fill(&stack, stackBytes)
	p.maps = append(p.maps, stack)
	return p
}

func fill(m *model.Mapping, bytes int64) {
	m.Size, m.RSS, m.PSS, m.PrivateDirty, m.Anonymous = uint64(bytes), bytes, bytes, bytes, bytes
}

// advance changes a tenth of the nodes, and returns what a dump would find.
func (p *process) advance(now time.Duration, random *rand.Rand) model.ProcessSample {
	for i := range Nodes / 10 {
		j := i + random.IntN(Nodes-i)
		p.order[i], p.order[j] = p.order[j], p.order[i]
		n := p.order[i]
		p.moved[n] = p.usual[n]*3/4 + random.Int64N(p.usual[n]/2)
	}
	leaked := int64(float64(p.leak.PerDay) * float64(now) / float64(Day))
	heap := 8*mib + leaked
	for n := range p.nodes {
		size := p.moved[n]
		heap += size
		if p.nodes[n].Path == p.leak.Node {
			size += leaked
		}
		p.nodes[n].Size = model.Known(size)
	}
	heap -= heap % pageSize
	fill(&p.maps[0], heap)

	anonymous, file := heap+libraries*pageSize+stackBytes, int64(libraries*codeBytes)
	known := model.Known
	return model.ProcessSample{
		Proc: p.proc.ID, Maps: p.maps, Report: model.Report{Nodes: p.nodes},
		Counters: model.Counters{
			RSS: known(anonymous + file), RSSAnon: known(anonymous), RSSFile: known(file), RSSShmem: known(0),
			Swap: known(0), SwapPSS: known(0), PageTables: known(anonymous / 512), PeakRSS: known(anonymous + file),
			FaultCount: known(int64(now / time.Second * 40)), ThreadCount: known(1),
			PSS: known(anonymous + file/Processes), PSSAnon: known(anonymous), PSSFile: known(file / Processes), PSSShmem: known(0),
			PrivateClean: known(0), PrivateDirty: known(anonymous), SharedClean: known(file), SharedDirty: known(0),
			Anonymous: known(anonymous),
		},
	}
}
