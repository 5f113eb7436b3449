package linux

import (
	"encoding/binary"
	"os"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/target/live"
)

// maxSharedPages bounds the memory that counting page frames takes, to 128 MiB.
const maxSharedPages = 16 << 20

// mayShareWithOutsiders reports whether processes outside the group may share its memory.
func (g *Group) mayShareWithOutsiders(dump *model.Dump) bool {
	if g.selection.All {
		return false
	}
	return slices.ContainsFunc(dump.Objects, func(o model.Object) bool { return o.Counted && o.UsedOutside }) ||
		slices.ContainsFunc(g.members, func(m *member) bool {
			return m.measurable() && m.proc.Forked && g.byPID[m.stat.PPID] == nil
		})
}

// measureExclusive finds the anonymous pages that only members map. A page that
// is mapped once plainly is one. For the others only root can see the frame
// and its count of mappings.
func measureExclusive(dump *model.Dump, entries []entry) {
	var private int64
	for i := range dump.Processes {
		for _, mapping := range dump.Processes[i].Maps {
			private += mapping.PrivateAnonymous()
		}
	}
	shared, ok := sharedOnlyWithin(dump, entries)
	dump.Exclusive, dump.ExclusiveIsFloor = model.Known(private+shared), !ok && len(entries) > 1
}

func sharedOnlyWithin(dump *model.Dump, entries []entry) (bytes int64, ok bool) {
	counts, err := os.Open("/proc/kpagecount")
	if err != nil {
		return 0, false
	}
	defer counts.Close()
	if len(entries) < 2 {
		return 0, false
	}
	var frames []uint64
	for i := range entries {
		frames, ok = appendSharedFrames(frames, entries[i].tid, dump.Processes[i].Maps)
		if !ok {
			return 0, false
		}
	}
	slices.Sort(frames)

	const windowFrames = 64
	var window [8 * windowFrames]byte
	loaded := ^uint64(0)
	for len(frames) > 0 {
		frame := frames[0]
		mappedByMembers, _ := slices.BinarySearch(frames, frame+1)
		frames = frames[mappedByMembers:]
		if first := frame - frame%windowFrames; first != loaded {
			if n, _ := counts.ReadAt(window[:], int64(8*first)); n == 0 || frame == 0 {
				return 0, false // frame numbers read as 0 without CAP_SYS_ADMIN
			}
			loaded = first
		}
		if binary.NativeEndian.Uint64(window[8*(frame%windowFrames):]) == uint64(mappedByMembers) {
			bytes += pageSize
		}
	}
	return bytes, true
}

func appendSharedFrames(frames []uint64, tid int, maps []model.Mapping) ([]uint64, bool) {
	if len(maps) == 0 {
		return frames, true
	}
	pages, err := live.OpenPagemap(tid)
	if err != nil {
		return nil, false
	}
	defer pages.Close()
	var walked uint64
	for i := range maps {
		mapping := &maps[i]
		shared := mapping.Anonymous - mapping.PrivateAnonymous()
		if shared == 0 {
			continue
		}
		walked += mapping.Size
		if int64(len(frames))+shared/pageSize > maxSharedPages || walked > target.MaxResidentSpan {
			return nil, false
		}
		err := pages.Walk(mapping.Start, mapping.Size, func(page procfs.Page) {
			if page.Present() && page.Anonymous() && !page.Exclusive() {
				frames = append(frames, page.Frame())
			}
		})
		if err != nil {
			return nil, false
		}
	}
	return frames, true
}
