package archive

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/store/durable"
)

// File is a recording that is being written. It is a census.Storage.
type File struct {
	*os.File
	archive *Archive
	entry   *Entry
}

// Create starts a recording.
func (a *Archive) Create(program string, start time.Time) (*File, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	entry := &Entry{Program: program, Start: start.Truncate(time.Millisecond), Growing: true}
	hasItsName := func(e *Entry) bool { return e.Program == program && e.Start.Equal(entry.Start) }
	for slices.ContainsFunc(a.entries, hasItsName) {
		entry.Start = entry.Start.Add(time.Millisecond)
	}
	if err := os.MkdirAll(filepath.Dir(a.Path(entry)), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(a.Path(entry), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	a.entries, a.growing[entry] = append(a.entries, entry), file
	return &File{file, a, entry}, nil
}

func (f *File) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	f.archive.mutex.Lock()
	defer f.archive.mutex.Unlock()
	f.entry.Size += int64(n)
	return n, err
}

// Check implements census.Checked. A file that has lost its path is written out again, once whoever
// removed it has finished. One that was overwritten gives an error, so that the next can begin.
func (f *File) Check() error {
	f.archive.mutex.Lock()
	defer f.archive.mutex.Unlock()
	isLost, err := f.isLost()
	if isLost && f.archive.isQuiet() {
		return f.restore()
	}
	return err
}

func (f *File) isLost() (bool, error) {
	ours, err := f.Stat()
	if err == nil && ours.Size() != f.entry.Size {
		err = fmt.Errorf("cannot go on with %s: %w", f.archive.Path(f.entry), durable.ErrOverwritten)
	}
	found, findErr := os.Lstat(f.archive.Path(f.entry))
	return err == nil && (findErr != nil || !os.SameFile(found, ours)), err
}

// restore writes a file that has lost its path out again. If another file has its name, it takes a later start.
func (f *File) restore() error {
	a := f.archive
	folder := filepath.Join(a.realDir, recordingsFolder, folderName(f.entry.Program))
	if err := durable.MakeFolder(folder, 0o700); err != nil {
		return err
	}
	for entry := *f.entry; ; entry.Start = entry.Start.Add(time.Millisecond) {
		named, err := durable.Publish(f.File, filepath.Join(folder, filepath.Base(a.Path(&entry))))
		if errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return err
		}
		if named != f.File {
			_ = f.File.Close()
		}
		f.File, f.entry.Start, a.growing[f.entry] = named, entry.Start, named
		return nil
	}
}

// isQuiet reports whether nobody is removing the archive's folders. The mutex is held.
func (a *Archive) isQuiet() bool {
	// One search serves all the files that are checked in a round.
	if time.Now().Before(a.quietUntil) {
		return true
	}
	dir := filepath.Join(a.realDir, recordingsFolder)
	for _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist); _, err = os.Lstat(dir) {
		dir = filepath.Dir(dir)
	}
	if a.lostAt.IsZero() {
		a.lostAt = time.Now()
	}
	if time.Since(a.lostAt) < quietTimeout && !a.watch.IsQuiet(dir) {
		return false
	}
	a.forgetMissing()
	a.watch, a.lostAt, a.quietUntil = durable.Watch{}, time.Time{}, time.Now().Add(checkRound)
	return true
}

const (
	// checkRound is longer than it takes to check all files, and shorter than the time between two rounds.
	checkRound = 100 * time.Millisecond
	// quietTimeout ends the wait for a folder such as /var/lib, which is never quiet.
	quietTimeout = 10 * time.Second
)

// forgetMissing drops the finished recordings that somebody has deleted. The mutex is held.
func (a *Archive) forgetMissing() {
	a.entries = slices.DeleteFunc(a.entries, func(entry *Entry) bool {
		_, err := os.Lstat(a.Path(entry))
		isMissing := !entry.Growing && errors.Is(err, fs.ErrNotExist)
		if isMissing && a.onDelete != nil {
			a.onDelete(*entry)
		}
		return isMissing
	})
}

// Size returns what it takes of the disk.
func (f *File) Size() int64 {
	f.archive.mutex.Lock()
	defer f.archive.mutex.Unlock()
	return onDisk(f.entry.Size)
}

// Close lets the archive delete the recording when it needs the room.
func (f *File) Close() error {
	f.archive.mutex.Lock()
	defer f.archive.mutex.Unlock()
	var err error
	if isLost, _ := f.isLost(); isLost {
		err = f.restore()
	}
	f.entry.Growing = false
	delete(f.archive.growing, f.entry)
	return errors.Join(err, f.File.Close())
}

// Protect gives a fate to the recordings of a program that reach past a time.
func (a *Archive) Protect(program string, since time.Time, fate Fate) error {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for _, entry := range slices.Backward(a.entries) {
		if entry.Program != program {
			continue
		}
		path := a.Path(entry)
		info, err := os.Stat(path)
		if err != nil && entry.Growing { // it gets its new name when it is written out again
			entry.Fate = max(entry.Fate, fate)
			continue
		} else if err != nil || !entry.Growing && info.ModTime().Before(since) {
			break
		}
		marked := *entry
		marked.Fate = max(entry.Fate, fate)
		if err := os.Rename(path, a.Path(&marked)); err != nil {
			return err
		}
		entry.Fate = marked.Fate
	}
	return nil
}
