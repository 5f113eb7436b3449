package archive

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Usage is what an archive takes, and what it has given up.
type Usage struct {
	Bytes        int64
	DeletedFiles int64
}

func onDisk(size int64) int64 { return (size + blockSize - 1) / blockSize * blockSize }

// Trim deletes the oldest files until the rest fit the limit. What is protected by
// its fate goes only once it takes half of the room, and so do heap dumps but the
// latest. Recordings that grow are spared, so the result can still be over.
func (a *Archive) Trim(limit int64) (Usage, error) {
	dumps := a.heapDumps()
	a.mutex.Lock()
	defer a.mutex.Unlock()
	var byFate [len(suffixes)]int64
	var dumpBytes int64
	for _, entry := range a.entries {
		byFate[entry.Fate] += onDisk(entry.Size)
	}
	for _, dump := range dumps {
		dumpBytes += onDisk(dump.Size())
	}
	var err error
	dumpLimit := limit / 2
	for err == nil && len(dumps) > 1 && dumpBytes > dumpLimit {
		err = remove(filepath.Join(a.HeapDumpDir(), dumps[0].Name()))
		dumps, dumpBytes, a.deleted = dumps[1:], dumpBytes-onDisk(dumps[0].Size()), a.deleted+1
	}
	// One heap dump may be larger than the whole limit, and must not cost every recording.
	room := limit - min(dumpBytes, dumpLimit)
	total := func() int64 { return byFate[Ordinary] + byFate[Ended] + byFate[Killed] }
	for err == nil && (total() > room || len(a.entries) > MaxFiles) {
		order := []Fate{Ordinary, Ended, Killed}
		if byFate[Ended]+byFate[Killed] > room/2 {
			order = []Fate{Ended, Killed, Ordinary}
		}
		i := a.oldestClosed(order)
		if i < 0 {
			break
		}
		path := a.Path(a.entries[i])
		err = remove(path)
		if err == nil {
			_ = os.Remove(filepath.Dir(path)) // if it is empty
			if a.onDelete != nil {
				a.onDelete(*a.entries[i])
			}
			byFate[a.entries[i].Fate] -= onDisk(a.entries[i].Size)
			a.entries, a.deleted = slices.Delete(a.entries, i, i+1), a.deleted+1
		}
	}
	return Usage{total() + dumpBytes, a.deleted}, err
}

// OnDelete sets a function that is called with each recording that is deleted. It must not call the archive.
func (a *Archive) OnDelete(notify func(Entry)) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.onDelete = notify
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (a *Archive) oldestClosed(order []Fate) int {
	for _, fate := range order {
		if i := slices.IndexFunc(a.entries, func(e *Entry) bool { return e.Fate == fate && !e.Growing }); i >= 0 {
			return i
		}
	}
	return -1
}

// heapDumps returns those that are complete, the oldest first.
func (a *Archive) heapDumps() (dumps []fs.FileInfo) {
	files, _ := os.ReadDir(a.HeapDumpDir())
	for _, file := range files {
		if info, err := file.Info(); err == nil && info.Mode().IsRegular() && !strings.HasPrefix(file.Name(), ".") {
			dumps = append(dumps, info)
		}
	}
	slices.SortFunc(dumps, func(x, y fs.FileInfo) int { return x.ModTime().Compare(y.ModTime()) })
	return dumps
}
