package symbol

import (
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/memcensus/memcensus/internal/symbol/elffile"
)

const maxDebugDirEntries = 200_000

// debugDirs are the directories in which the user keeps debug files.
type debugDirs struct {
	paths []string

	scanOnce  sync.Once
	byBuildID map[string][]place
}

// places returns the place of name in each directory.
func (d *debugDirs) places(name string) []place {
	var places []place
	for _, dir := range d.paths {
		places = append(places, place{path: filepath.Join(dir, name), vouched: true})
	}
	return places
}

// find returns the files with a build id, whatever they are called. The first
// call reads the header of every file.
func (d *debugDirs) find(buildID string) []place {
	if buildID == "" {
		return nil
	}
	d.scanOnce.Do(func() {
		d.byBuildID = map[string][]place{}
		for _, dir := range d.paths {
			d.scan(dir)
		}
	})
	return d.byBuildID[buildID]
}

func (d *debugDirs) scan(dir string) {
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		dir = target
	}
	entries := 0
	// What cannot be read is passed over, like any file that is not ELF.
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		entries++
		if entries > maxDebugDirEntries {
			return fs.SkipAll
		}
		at := place{path: path}
		if file := openObject(at, elffile.NewBudget(0)); file != nil {
			d.byBuildID[file.BuildID] = append(d.byBuildID[file.BuildID], at)
			_ = file.close()
		}
		return nil
	})
}
