package core

import (
	"bytes"
	"debug/elf"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target"
)

// maxBrkGap is the farthest that the kernel puts the brk heap from the program's variables.
const maxBrkGap = 1 << 30

// completeMappings works out what /proc/PID/smaps would say and a core does not.
func (p *Process) completeMappings() {
	for i := range p.maps {
		m := &p.maps[i]
		m.PSS = m.RSS
		if m.File.Inode == 0 || m.Perms&model.PermWrite != 0 {
			m.Anonymous, m.PrivateDirty = m.RSS, m.RSS
		}
		if _, isKnown := p.heads[m.Path]; !isKnown && m.File.Inode != 0 && m.Offset == 0 && m.RSS > 0 {
			p.heads[m.Path] = m.Start
		}
	}
	program, _ := p.program()
	for path := range p.heads {
		end := p.markCode(path)
		if program != nil && program.Path == path && end != 0 {
			p.markHeap(end)
		}
	}
	for key, name := range map[uint64]string{procfs.AuxRandom: "[stack]", procfs.AuxVDSO: "[vdso]"} {
		if m := target.MappingAt(p.maps, procfs.AuxValue(p.auxv, key)); m != nil && m.Path == "" {
			m.Path = name
		}
	}
}

// markCode makes a module's code executable, where the core has no segment that says so. It returns
// the end of the module's variables if the brk heap may follow them, and otherwise 0.
func (p *Process) markCode(path string) (end uint64) {
	page := p.firstPage(path)
	kind, segments, _ := readHeaders(bytes.NewReader(page), uint64(len(page)))
	// A relocatable program without a loader lies among other mappings, and its heap elsewhere.
	precedesHeap := kind == elf.ET_EXEC
	var bias uint64
	for _, s := range segments {
		precedesHeap = precedesHeap || elf.ProgType(s.Type) == elf.PT_INTERP
		if elf.ProgType(s.Type) != elf.PT_LOAD {
			continue
		}
		if s.Off == 0 {
			bias = p.heads[path] - s.Vaddr
		}
		end = bias + s.Vaddr + s.Memsz
		if m := target.MappingAt(p.maps, bias+s.Vaddr); m != nil && m.Path == path {
			m.Perms |= permsOf(s) & model.PermExec
		}
	}
	if !precedesHeap {
		return 0
	}
	return end
}

// markHeap names the brk heap: the first run of anonymous memory past the end of the program's variables.
func (p *Process) markHeap(programEnd uint64) {
	start := (programEnd + target.PageSize - 1) / target.PageSize * target.PageSize
	gap := uint64(maxBrkGap)
	for i := range p.maps {
		m := &p.maps[i]
		if m.End() <= start {
			continue
		}
		if m.Start > start+gap || m.Path != "" || m.Perms != model.PermRead|model.PermWrite {
			return
		}
		m.Path, start, gap = "[heap]", m.End(), 0
	}
}
