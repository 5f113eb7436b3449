// Package archive keeps the recordings of many programs in one folder, within a
// size limit. Each is a plain .census file, named by its start, in a folder that is
// named by its program.
package archive

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// Fate says how the program of a recording fared. The higher, the longer it is kept.
type Fate int

// The fates.
const (
	Ordinary Fate = iota
	// Ended is for a program that went away, and nobody can say why.
	Ended
	Killed
)

var suffixes = [...]string{Ordinary: ".census", Ended: "-ended.census", Killed: "-killed.census"}

func (f Fate) String() string {
	return strings.TrimPrefix(strings.TrimSuffix(suffixes[f], ".census"), "-")
}

const (
	timeLayout = "20060102T150405.000Z"
	// MaxFiles bounds the memory that the list of recordings takes.
	MaxFiles = 20_000
	// blockSize is what even the smallest file takes of a disk.
	blockSize = 4096
)

// Entry describes one recording.
type Entry struct {
	Program string
	Start   time.Time
	Fate    Fate
	Size    int64
	// Growing is true while it is being written.
	Growing bool
}

// ID names the recording among those of its program, whatever becomes of it.
func (e *Entry) ID() string { return e.Start.UTC().Format(timeLayout) }

// Archive is safe for concurrent use.
type Archive struct {
	dir string

	mutex    sync.Mutex
	entries  []*Entry // oldest first
	deleted  int64
	onDelete func(Entry)
}

// Open takes up the recordings in dir, which it makes if need be.
func Open(dir string) (*Archive, error) {
	a := &Archive{dir: dir}
	for _, folder := range []string{a.recordingsDir(), a.HeapDumpDir()} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return nil, fmt.Errorf("cannot keep recordings in %s: %w; give --dir a folder that this user may write", dir, errors.Unwrap(err))
		}
	}
	names, err := fs.Glob(os.DirFS(a.recordingsDir()), "*/*.census")
	for _, name := range names {
		if entry, ours := a.describe(name); ours {
			a.entries = append(a.entries, entry)
		}
	}
	slices.SortStableFunc(a.entries, func(x, y *Entry) int { return x.Start.Compare(y.Start) })
	return a, err
}

func (a *Archive) describe(name string) (*Entry, bool) {
	folder, file, _ := strings.Cut(name, "/")
	stamp := file[:min(len(file), len(timeLayout))]
	program, folderErr := url.PathUnescape(folder)
	start, timeErr := time.Parse(timeLayout, stamp)
	info, statErr := os.Lstat(filepath.Join(a.recordingsDir(), name))
	fate := slices.Index(suffixes[:], file[len(stamp):])
	if cmp.Or(folderErr, timeErr, statErr) != nil || fate < 0 || !info.Mode().IsRegular() || folderName(program) != folder {
		return nil, false
	}
	return &Entry{Program: program, Start: start, Fate: Fate(fate), Size: info.Size()}, true
}

// Dir returns the folder.
func (a *Archive) Dir() string { return a.dir }

func (a *Archive) recordingsDir() string { return filepath.Join(a.dir, "recordings") }

// HeapDumpDir is where heap dumps go. They count towards the limit.
func (a *Archive) HeapDumpDir() string { return filepath.Join(a.dir, "heap-dumps") }

// folderName has no "/", and is never "." or "..".
func folderName(program string) string {
	name := url.PathEscape(program)
	if rest, hidden := strings.CutPrefix(name, "."); hidden {
		return "%2E" + rest
	}
	return name
}

// Path returns where a recording is now. It changes with its Fate.
func (a *Archive) Path(e *Entry) string {
	return filepath.Join(a.recordingsDir(), folderName(e.Program), e.ID()+suffixes[e.Fate])
}

// Entries returns the recordings of one program, or of all, the oldest first.
func (a *Archive) Entries(program string) (entries []Entry) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for _, entry := range a.entries {
		if program == "" || entry.Program == program {
			entries = append(entries, *entry)
		}
	}
	return entries
}

// ErrNotFound reports a program or a recording that the archive does not hold.
var ErrNotFound = errors.New("there is no such recording; it may have been deleted to make room")

// OpenFile opens a recording for reading; with no id, the program's latest.
func (a *Archive) OpenFile(program, id string) (*os.File, Entry, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for _, entry := range slices.Backward(a.entries) {
		if entry.Program == program && (id == "" || entry.ID() == id) {
			file, err := os.Open(a.Path(entry))
			return file, *entry, err
		}
	}
	return nil, Entry{}, ErrNotFound
}
