package archive

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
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
	for slices.ContainsFunc(a.entries, func(e *Entry) bool { return e.Program == program && e.Start.Equal(entry.Start) }) {
		entry.Start = entry.Start.Add(time.Millisecond)
	}
	if err := os.MkdirAll(filepath.Dir(a.Path(entry)), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(a.Path(entry), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	a.entries = append(a.entries, entry)
	return &File{file, a, entry}, nil
}

func (f *File) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	f.archive.mutex.Lock()
	defer f.archive.mutex.Unlock()
	f.entry.Size += int64(n)
	return n, err
}

// IsDeleted reports whether somebody else has removed the file.
func (f *File) IsDeleted() bool {
	f.archive.mutex.Lock()
	defer f.archive.mutex.Unlock()
	_, err := os.Lstat(f.archive.Path(f.entry))
	return errors.Is(err, fs.ErrNotExist)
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
	f.entry.Growing = false
	return f.File.Close()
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
		if info, err := os.Stat(path); err != nil || !entry.Growing && info.ModTime().Before(since) {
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
