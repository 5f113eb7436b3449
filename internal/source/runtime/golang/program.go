package golang

import (
	"io"
	"sync"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/symbol/gotable"
)

// program is what the processes of one Go executable have in common.
type program struct {
	// executable is nil if unsupported says why the program cannot be read.
	*executable
	unsupported error

	mutex     sync.Mutex
	landmarks *landmarks
	profiler  *profilerVariables // nil until it has been looked for
	module    *model.Module
	frames    map[uint64]*model.Frame
	users     int
}

// readProgram returns nil for a file that is not a Go program.
func readProgram(file io.ReaderAt) *program {
	e, unsupported := readExecutable(newBlockCache(file))
	if e == nil && unsupported == nil {
		return nil
	}
	return &program{executable: e, unsupported: unsupported}
}

// use counts the processes of the program. The names of its frames go with the last.
func (p *program) use(change int) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.users += change
	if p.users == 0 {
		p.frames = nil
	}
}

// locate returns the landmarks, which it looks for until one process has shown them all.
func (p *program) locate(m memory, bias uint64) (*landmarks, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.landmarks == nil || p.landmarks.isPartial() {
		if found, err := locate(m, p.executable, bias); err == nil {
			p.landmarks = found
		} else if p.landmarks == nil {
			return nil, err
		}
	}
	return p.landmarks, nil
}

// readProfile reads the heap profile of one of the program's processes. It names new frames from the
// file, which leaves the process's own copy of the table untouched.
func (p *program) readProfile(process *process, v *view) (model.Profile, error) {
	file, err := process.target.OpenExecutable()
	if err != nil {
		return model.Profile{}, err
	}
	defer file.Close()
	image := p.image(file)
	table := gotable.New(image, v.table)
	if table == nil {
		return model.Profile{}, errNoProfiler
	}

	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.profiler == nil {
		p.module = &model.Module{Path: process.loaded.Path, BuildID: p.buildID}
		p.profiler = &profilerVariables{}
		if found, ok := findProfiler(p.machine, image, table, v.landmarks); ok {
			p.profiler = &found
		}
	}
	if *p.profiler == (profilerVariables{}) {
		return model.Profile{}, errNoProfiler
	}
	frame := func(address uint64) *model.Frame { return p.frame(table, address) }
	return process.profileReader.read(v, *p.profiler, frame)
}

func (p *program) frame(table *gotable.Table, address uint64) *model.Frame {
	if frame := p.frames[address]; frame != nil {
		return frame
	}
	frame := &model.Frame{Address: address}
	if line, ok := table.Line(address); ok {
		frame.Module, frame.Lines = p.module, []model.Line{line}
	}
	if p.frames == nil {
		p.frames = map[uint64]*model.Frame{}
	}
	p.frames[address] = frame
	return frame
}
