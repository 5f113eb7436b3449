//go:build amd64 || arm64

package inject

import (
	"bytes"
	"debug/elf"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// Bounds on what the target's tables may make us read.
const (
	maxSegments       = 256
	maxDynamicEntries = 1024
	maxChain          = 4096
)

type span struct{ start, end uint64 }

func (s span) holds(address uint64) bool { return s.start <= address && address < s.end }

func anyHolds(spans []span, address uint64) bool {
	return slices.ContainsFunc(spans, func(s span) bool { return s.holds(address) })
}

// module is a loaded library or executable. It is read from the target's memory,
// because its file may have been replaced since, or be out of our sight.
type module struct {
	process                 *process
	bias                    uint64
	code                    []span
	symbols, names, gnuHash uint64
	// unwindIndex is the address of .eh_frame_hdr.
	unwindIndex uint64
	isProgram   bool
}

func (p *process) readModules() (modules []*module) {
	hasCode := map[model.FileID]bool{}
	for i := range p.maps {
		if p.maps[i].Perms&model.PermExec != 0 {
			hasCode[p.maps[i].File] = true
		}
	}
	for i := range p.maps {
		m := &p.maps[i]
		// Reading a device's memory can have effects, so only files with code are looked at.
		if m.Offset != 0 || m.File.Inode == 0 || m.Perms&model.PermShared != 0 || !hasCode[m.File] {
			continue
		}
		if loaded := p.readModule(m.Start); loaded != nil {
			modules = append(modules, loaded)
		}
	}
	return modules
}

func (p *process) readModule(start uint64) *module {
	var header elf.Header64
	if !p.read(start, &header) || !bytes.HasPrefix(header.Ident[:], []byte(elf.ELFMAG)) ||
		elf.Machine(header.Machine) != machine || header.Phnum > maxSegments {
		return nil
	}
	segments := make([]elf.Prog64, header.Phnum)
	if !p.read(start+header.Phoff, segments) {
		return nil
	}
	m := &module{process: p}
	for _, segment := range segments {
		if elf.ProgType(segment.Type) == elf.PT_LOAD && segment.Off == 0 {
			m.bias = start - segment.Vaddr
		}
	}
	for _, segment := range segments {
		address := m.bias + segment.Vaddr
		switch kind := elf.ProgType(segment.Type); {
		case kind == elf.PT_LOAD && elf.ProgFlag(segment.Flags)&elf.PF_X != 0:
			m.code = append(m.code, span{address, address + segment.Memsz})
		case kind == elf.PT_DYNAMIC:
			m.readDynamic(address, segment.Memsz)
		case kind == elf.PT_GNU_EH_FRAME:
			m.unwindIndex = address
		case kind == elf.PT_INTERP:
			m.isProgram = true
		}
	}
	return m
}

func (m *module) readDynamic(address, size uint64) {
	entries := make([]elf.Dyn64, min(size/16, maxDynamicEntries))
	m.process.read(address, entries)
	for _, entry := range entries {
		// glibc relocates these entries in place; musl does not.
		table := entry.Val
		if table < m.bias {
			table += m.bias
		}
		switch elf.DynTag(entry.Tag) {
		case elf.DT_SYMTAB:
			m.symbols = table
		case elf.DT_STRTAB:
			m.names = table
		case elf.DT_GNU_HASH:
			m.gnuHash = table
		}
	}
}

// lookup returns the address of a symbol that the module defines, or 0.
func (m *module) lookup(name string) uint64 { return m.extent(name).start }

func (m *module) extent(name string) span {
	var table struct{ Buckets, FirstSymbol, BloomWords, BloomShift uint32 }
	if m.gnuHash == 0 || !m.process.read(m.gnuHash, &table) || table.Buckets == 0 {
		return span{}
	}
	hash := uint32(5381)
	for _, letter := range []byte(name) {
		hash = hash*33 + uint32(letter)
	}
	buckets := m.gnuHash + 16 + 8*uint64(table.BloomWords)
	chain := buckets + 4*uint64(table.Buckets)
	var first, link uint32
	if !m.process.read(buckets+4*uint64(hash%table.Buckets), &first) || first == 0 {
		return span{}
	}
	for index := first; index-first < maxChain && link&1 == 0; index++ {
		if !m.process.read(chain+4*uint64(index-table.FirstSymbol), &link) {
			break
		}
		var symbol elf.Sym64
		if link|1 == hash|1 && m.process.read(m.symbols+elf.Sym64Size*uint64(index), &symbol) &&
			symbol.Shndx != uint16(elf.SHN_UNDEF) && m.process.readText(m.names+uint64(symbol.Name), len(name)+1) == name {
			return span{m.bias + symbol.Value, m.bias + symbol.Value + symbol.Size}
		}
	}
	return span{}
}

// findCode returns the first place where the module has these instructions, or 0.
// It reads no further than it must, since each page read becomes resident.
func (m *module) findCode(instructions []byte) uint64 {
	const step = 32 << 10
	chunk := make([]byte, step+len(instructions))
	for _, code := range m.code {
		for at := code.start; at < code.end; at += step {
			n, _ := m.process.memory.ReadAt(chunk[:min(uint64(len(chunk)), code.end-at)], int64(at))
			if n == 0 {
				break
			}
			if i := bytes.Index(chunk[:n], instructions); i >= 0 {
				return at + uint64(i)
			}
		}
	}
	return 0
}
