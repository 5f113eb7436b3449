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

	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/store/durable"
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
	recordingsFolder = "recordings"
	heapDumpsFolder  = "heap-dumps"
	timeLayout       = "20060102T150405.000Z"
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

// Archive is the folder of recordings and heap dumps. It is safe for concurrent use.
type Archive struct {
	// realDir is dir as it was at the start, without links.
	dir, realDir string

	mutex    sync.Mutex
	entries  []*Entry // oldest first
	deleted  int64
	onDelete func(Entry)
	growing  map[*Entry]*os.File
	// These say when a file that has lost its path may be written out again.
	watch              durable.Watch
	lostAt, quietUntil time.Time
}

// Open takes up the recordings in dir, which it makes if need be.
func Open(dir string) (*Archive, error) {
	a := &Archive{dir: dir, growing: map[*Entry]*os.File{}}
	for _, folder := range []string{a.recordingsDir(), a.HeapDumpDir()} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return nil, fmt.Errorf("cannot keep recordings in %s: %w; give --dir a folder that this user may write",
				dir, errors.Unwrap(err))
		}
	}
	a.realDir = filepath.Dir(durable.Resolve(a.recordingsDir()))
	names, err := fs.Glob(os.DirFS(a.recordingsDir()), "*/*.census")
	for _, name := range names {
		if entry, ours := a.describe(name); ours {
			a.maskProgram(entry)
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
	if cmp.Or(folderErr, timeErr, statErr) != nil || fate < 0 || !info.Mode().IsRegular() ||
		folderName(program) != folder {
		return nil, false
	}
	return &Entry{Program: program, Start: start, Fate: Fate(fate), Size: info.Size()}, true
}

// maskProgram moves a recording out of a folder that has a secret in its name, as one of the first
// release can. If that fails, it stays where it is.
func (a *Archive) maskProgram(entry *Entry) {
	moved := *entry
	moved.Program = secret.Line(entry.Program)
	if moved.Program == entry.Program {
		return
	}
	for _, err := os.Lstat(a.Path(&moved)); err == nil; _, err = os.Lstat(a.Path(&moved)) {
		moved.Start = moved.Start.Add(time.Millisecond)
	}
	if os.MkdirAll(filepath.Dir(a.Path(&moved)), 0o700) == nil && os.Rename(a.Path(entry), a.Path(&moved)) == nil {
		_ = os.Remove(filepath.Dir(a.Path(entry))) // if it is empty
		*entry = moved
	}
}

// Dir returns the folder.
func (a *Archive) Dir() string { return a.dir }

func (a *Archive) recordingsDir() string { return filepath.Join(a.dir, recordingsFolder) }

// HeapDumpDir returns where heap dumps go. They count towards the limit.
func (a *Archive) HeapDumpDir() string { return filepath.Join(a.dir, heapDumpsFolder) }

// MakeHeapDumpDir returns HeapDumpDir, which it makes again if somebody has removed it.
func (a *Archive) MakeHeapDumpDir() string {
	_ = durable.MakeFolder(filepath.Join(a.realDir, heapDumpsFolder), 0o700) // writing there reports it
	return a.HeapDumpDir()
}

// folderName returns the name of a program's folder, which has no "/" and is never "." or "..".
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
			if open := a.growing[entry]; open != nil {
				file, err := durable.Reopen(open)
				return file, *entry, err
			}
			file, err := os.Open(a.Path(entry))
			return file, *entry, err
		}
	}
	return nil, Entry{}, ErrNotFound
}
