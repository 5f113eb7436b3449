package golang

import (
	"debug/elf"
	"encoding/binary"
	"io"
	"iter"

	"github.com/memcensus/memcensus/internal/symbol/gotable"
)

// maxFunctionBytes is far above the size of the functions that are searched.
const maxFunctionBytes = 16 << 10

// profilerVariables are the virtual addresses of runtime.mbuckets and
// runtime.MemProfileRate.
type profilerVariables struct{ buckets, rate uint64 }

// findProfiler reads the addresses out of small functions of the runtime. Each is the
// only variable of its section that those functions have in common.
func findProfiler(machine elf.Machine, image io.ReaderAt, table *gotable.Table, at *landmarks) (profilerVariables, bool) {
	common := func(section span, functions ...string) (address uint64) {
		users := map[uint64]int{}
		for i, name := range functions {
			start, end, ok := table.Function(name)
			if !ok || end-start > maxFunctionBytes {
				return 0
			}
			code := make([]byte, end-start)
			n, _ := image.ReadAt(code, int64(start))
			for target := range references(machine, code[:n], start) {
				if section.holds(target) && users[target] == i {
					users[target]++
				}
			}
		}
		for target, count := range users {
			if count < len(functions) {
				continue
			}
			if address != 0 {
				return 0
			}
			address = target
		}
		return address
	}
	found := profilerVariables{buckets: common(at.bss, "runtime.mProf_FlushLocked"),
		rate: common(at.plainData, "runtime.profilealloc")}
	if found.rate == 0 {
		found.rate = common(at.plainData, "runtime.nextSample") // where it is not inlined
	}
	if found.rate == 0 {
		found.rate = common(at.plainBSS, "runtime.profilealloc", "runtime.allocmcache") // Go 1.19 sets it while it starts
	}
	return found, found.buckets != 0 && found.rate != 0
}

// references yields the addresses of the words that code loads or points at.
func references(machine elf.Machine, code []byte, address uint64) iter.Seq[uint64] {
	if machine == elf.EM_AARCH64 {
		return arm64References(code, address)
	}
	return amd64References(code, address)
}

// amd64References decodes only MOVQ and LEAQ relative to the instruction pointer.
func amd64References(code []byte, address uint64) iter.Seq[uint64] {
	const length, move, loadAddress = 7, 0x8b, 0x8d
	return func(yield func(uint64) bool) {
		for i := 0; i+length <= len(code); i++ {
			isWide, isRelative := code[i]&0xfb == 0x48, code[i+2]&0xc7 == 0x05
			if !isWide || !isRelative || code[i+1] != move && code[i+1] != loadAddress {
				continue
			}
			if !yield(address + uint64(i+length) + uint64(int32(binary.LittleEndian.Uint32(code[i+3:])))) {
				return
			}
		}
	}
}

// arm64References decodes only ADRP, which gives a page, followed by ADD or LDR.
func arm64References(code []byte, address uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for i := 0; i+8 <= len(code); i += 4 {
			first, second := binary.LittleEndian.Uint32(code[i:]), binary.LittleEndian.Uint32(code[i+4:])
			if first&0x9f000000 != 0x90000000 || second>>5&31 != first&31 {
				continue
			}
			pages := int64(int32(first<<8)>>13)<<2 | int64(first>>29&3)
			offset := uint64(second >> 10 & 0xfff)
			switch second & 0xffc00000 {
			case 0x91000000:
			case 0xf9400000:
				offset *= wordSize
			default:
				continue
			}
			if !yield((address+uint64(i))&^0xfff + uint64(pages<<12) + offset) {
				return
			}
		}
	}
}
