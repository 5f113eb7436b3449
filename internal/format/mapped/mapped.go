// Package mapped says what a mapping is for. It also derives a dump's sizes from the mappings
// alone, for files that have nothing else from the kernel.
package mapped

import (
	"path"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// StandIn names the metric that Anonymous and AddObjects give together.
const StandIn = "the PSS of anonymous, swapped and shared memory, without page tables or unmapped shared memory"

// Categorize is Assign for mappings from a file, which may lack inodes and names shared memory only by path.
func Categorize(maps []model.Mapping) {
	files := map[string]model.FileID{}
	var numbered []*model.Mapping
	for i := range maps {
		m := &maps[i]
		if kind, name := objectOf(m); kind != "" {
			m.Category = model.CategoryShared + "/" + name
		} else if m.File == (model.FileID{}) && m.Path != "" {
			// Without inodes, the mappings of one file are matched by their path.
			if i > 0 && maps[i-1].Path == m.Path {
				m.File = maps[i-1].File
			} else if known, isKnown := files[m.Path]; isKnown {
				m.File = known
			} else {
				m.File.Inode = uint64(len(files) + 1)
				files[m.Path] = m.File
			}
			numbered = append(numbered, m)
		}
	}
	Assign(maps, nil)
	for _, m := range numbered {
		m.File = model.FileID{}
	}
}

// objectOf returns the shared memory behind a mapping, if any. It goes by the path, since the file system is not known.
func objectOf(m *model.Mapping) (kind model.ObjectKind, name string) {
	if m.Perms&model.PermShared == 0 {
		return "", ""
	}
	file := strings.TrimSuffix(m.Path, " (deleted)")
	switch {
	case file == "" || file == "/dev/zero" || strings.HasPrefix(file, "[anon_shmem:"):
		return model.AnonymousShared, "anonymous"
	case strings.HasPrefix(file, "/SYSV"):
		return model.SysV, "sysv"
	case strings.HasPrefix(file, "/memfd:") && file != "/memfd:":
		return model.Memfd, strings.ReplaceAll(strings.TrimPrefix(file, "/memfd:"), "/", "_")
	case strings.HasPrefix(file, "/dev/shm/.org.chromium.") || strings.HasPrefix(file, "/dev/shm/.com.google."):
		return model.TmpfsFile, "chromium"
	case strings.HasPrefix(file, "/dev/shm/") || strings.HasPrefix(file, "/dev/ashmem"):
		return model.TmpfsFile, path.Base(file)
	}
	return "", ""
}

// GuessAnonymous sets what a source without the field Anonymous leaves open. A dirty
// page of a private mapping has been copied, and so is anonymous.
func GuessAnonymous(m *model.Mapping) {
	switch {
	case m.Perms&model.PermShared != 0:
	case m.Path == "" || m.Path[0] == '[' && !strings.HasPrefix(m.Path, "[v"):
		m.Anonymous = m.RSS
	default:
		m.Anonymous = m.PrivateDirty + m.SharedDirty
	}
}

// Sum sets the counters that add up over the mappings and are still unknown.
func Sum(process *model.ProcessSample) {
	var sum model.Mapping
	for i := range process.Maps {
		m := &process.Maps[i]
		sum.RSS += m.RSS
		sum.PSS += m.PSS
		sum.PrivateClean += m.PrivateClean
		sum.PrivateDirty += m.PrivateDirty
		sum.SharedClean += m.SharedClean
		sum.SharedDirty += m.SharedDirty
		sum.Swap += m.Swap
	}
	set := func(counter *model.Amount, bytes int64) { *counter = counter.Or(model.Known(bytes)) }
	set(&process.RSS, sum.RSS)
	set(&process.PSS, sum.PSS)
	set(&process.PrivateClean, sum.PrivateClean)
	set(&process.PrivateDirty, sum.PrivateDirty)
	set(&process.SharedClean, sum.SharedClean)
	set(&process.SharedDirty, sum.SharedDirty)
	set(&process.Swap, sum.Swap)
}

// Anonymous returns the proportional size of anonymous memory, resident or swapped.
func Anonymous(maps []model.Mapping) (bytes int64) {
	for i := range maps {
		bytes += maps[i].AnonymousPSS() + maps[i].SwapPSS.Or(model.Known(maps[i].Swap)).OrZero()
	}
	return bytes
}

// AddObjects gives the dump one object for each name of shared memory, as large as
// what is mapped of it.
func AddObjects(dump *model.Dump) {
	positions := map[string]int{}
	for p := range dump.Processes {
		process := &dump.Processes[p]
		holdings := map[int]int{}
		for i := range process.Maps {
			m := &process.Maps[i]
			kind, name := objectOf(m)
			if kind == "" {
				continue
			}
			at, seen := positions[name]
			if !seen {
				at, positions[name] = len(dump.Objects), len(dump.Objects)
				id := uint32(model.NodeID(name)) // the same in every dump
				dump.Objects = append(dump.Objects, model.Object{ID: id, Kind: kind, Name: name, Path: m.Path, Counted: true})
			}
			object := &dump.Objects[at]
			object.Size = model.Known(object.Size.OrZero() + m.PSS)
			if _, holds := holdings[at]; !holds {
				holdings[at], process.Holdings = len(process.Holdings), append(process.Holdings, model.Holding{Object: object.ID})
			}
			process.Holdings[holdings[at]].PSS += m.PSS
			process.Holdings[holdings[at]].RSS += m.RSS
		}
	}
}
