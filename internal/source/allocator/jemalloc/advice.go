package jemalloc

import (
	"bytes"
	"cmp"
	"debug/elf"
	"regexp"
	"slices"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/allocator"
	"github.com/memcensus/memcensus/internal/symbol/elffile"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	purge       = `a call of mallctl("arena.4096.purge")`
	restart     = "those slabs return only when their last block is freed, or at a restart"
	optionsName = "MALLOC_CONF"
	// leastAdvised is the releasable memory that is worth a look at the options and the threads.
	leastAdvised = 512 << 10
)

// advise says what would return the free memory of a heap, and has not been done.
func (w *walker) advise(walk *walk, h *heap, releasable uint64) allocator.Advice {
	if w.redis == nil {
		w.redis = examineRedis(w.process, walk)
	}
	if w.redis.canPurge {
		return allocator.Advice{Release: "MEMORY PURGE", Compact: w.redis.adviseCompaction(walk)}
	}
	advice := allocator.Advice{Release: purge, Compact: restart}
	if releasable < leastAdvised {
		return advice
	}
	// Free pages decay only while the program allocates, unless there is a thread for it. A fork has none.
	if info := w.process.Info(); !info.Forked && walk.decays(h.location) && !hasBackgroundThread(info.PID) {
		if h.optionsVariable == "" {
			h.optionsVariable = cmp.Or(w.optionsVariable(h), optionsName)
		}
		advice.Release = "background_thread:true in " + h.optionsVariable
	}
	return advice
}

func hasBackgroundThread(pid int) bool {
	return slices.ContainsFunc(procfs.Threads(pid), func(tid int) bool {
		return string(procfs.Text(tid, "comm")) == "jemalloc_bg_thd\n"
	})
}

// decays reports whether the first arena returns dirty pages after some time. Its decay has that time in
// milliseconds, then one step of it in nanoseconds, and then the time at which this step began.
func (w *walk) decays(at *location) bool {
	const (
		// firstArenaReach is beyond the end of the first arena, from the start of its block.
		firstArenaReach = allocator.MaxRead
		steps           = 200
		stepPerMilli    = 1_000_000 / steps
		longestDecay    = 1 << 40
	)
	data, err := w.At(at.firstBlock, firstArenaReach)
	if err != nil {
		return false
	}
	// The dirty pages' decay comes before that of the muzzy ones.
	const never = ^uint64(0)
	for i := 0; i+4*wordSize <= len(data); i += wordSize {
		time, step := allocator.Word(data, i), allocator.Word(data, i+wordSize)
		epoch := allocator.Word(data, i+2*wordSize)
		switch {
		case time == never && step%stepPerMilli == 0 && epoch != 0 && epoch != never:
			return false
		case time > 0 && time < longestDecay && step == time*stepPerMilli:
			return true
		}
	}
	return false
}

var optionsPattern = regexp.MustCompile(`[A-Z_]*` + optionsName + `$`)

// optionsVariable finds the name from which a heap takes its options. It has the prefix of the build's functions.
func (w *walker) optionsVariable(h *heap) (longest string) {
	module, err := target.OpenModule(w.process, &h.first)
	if err != nil {
		return ""
	}
	defer module.Close()
	for _, address := range findConstants(module, optionsName+"\x00")[0] {
		const longestPrefix = 24
		text := make([]byte, longestPrefix+len(optionsName))
		_, _ = module.ReadAt(text, int64(address-longestPrefix)) // what is missing matches nothing
		if found := optionsPattern.Find(text); len(found) > len(longest) {
			longest = string(found)
		}
	}
	return longest
}

// findConstants returns the first few addresses at which a module's file has each of some texts.
func findConstants(module *target.Module, texts ...string) [][]uint64 {
	const maxSearched, maxFound, windowSize, overlap = 32 << 20, 8, 256 << 10, 64
	// The constants are among the code only if the linker gave them no segment of their own.
	segments := slices.DeleteFunc(slices.Clone(module.ELF.Segments()), func(s elffile.Segment) bool {
		return s.Kind != elf.PT_LOAD || s.Flags&elf.PF_W != 0
	})
	slices.SortStableFunc(segments, func(a, b elffile.Segment) int { return cmp.Compare(a.Flags, b.Flags) })
	found, buffer, searched := make([][]uint64, len(texts)), make([]byte, windowSize+overlap), 0
	for _, s := range segments {
		for at := uint64(0); at < s.FileSize && searched < maxSearched; at += windowSize {
			address := module.Bias + s.Address + at
			n, _ := module.ReadAt(buffer, int64(address))
			searched += windowSize
			for i, text := range texts {
				for from := 0; len(found[i]) < maxFound; from++ {
					next := bytes.Index(buffer[from:n], []byte(text))
					from += next
					if next < 0 || from >= windowSize {
						break
					}
					found[i] = append(found[i], address+uint64(from))
				}
			}
		}
	}
	return found
}
