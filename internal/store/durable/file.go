// Package durable keeps a file that is being written from being lost when somebody deletes,
// replaces or truncates it, as `git clean` does to a recording.
//
// It never writes to a file of somebody else's, follows no link that was not there at the start,
// and keeps out of a folder that may be about to be removed.
package durable

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// largestBackup bounds the disk that a backup takes from the program that is recorded.
const largestBackup = 256 << 20

// File is a file that only grows, or is exchanged whole. It is safe for concurrent use.
type File struct {
	// home is where the file belongs, and givenHome is how its maker wrote that.
	home, givenHome string

	mutex sync.Mutex
	// file has the content. path is its name, or empty while it has none.
	file *os.File
	path string
	// written is the state in which the last write left file.
	written fs.FileInfo
	// backup, unless nil, has the content once more and no name, so that nobody can change it.
	backup      *os.File
	wantsBackup bool

	// folder is that of home at the start. It is nil once it has been seen to be gone.
	folder fs.FileInfo
	// uncommitted is true while another file is still at home, and this one has a temporary name.
	uncommitted bool
	loss        loss
}

// New takes over an open file that belongs at a path. If it is not there, Commit renames it.
func New(file *os.File, path string) *File {
	f := &File{home: Resolve(path), givenHome: path, file: file}
	f.written, _ = file.Stat()
	f.path = f.home
	if !f.isAt(f.home) {
		f.path = Resolve(file.Name())
	}
	f.folder, _ = os.Stat(filepath.Dir(f.home))
	f.uncommitted = f.path != f.home
	return f
}

// Resolve returns an absolute path in whose folder there are no links.
func Resolve(path string) string {
	dir, name := filepath.Split(path)
	if !filepath.IsAbs(dir) {
		// Cleaning the path first would let a ".." undo a link.
		here, _ := os.Getwd()
		dir = here + string(filepath.Separator) + dir
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	return filepath.Join(dir, name)
}

// BackUp makes the file survive being truncated or overwritten too. That takes its size once more,
// and ends at largestBackup.
func (f *File) BackUp() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.wantsBackup = true
	f.renewBackup()
}

// newUnnamed creates a file without a name, or returns nil if no file system will have it.
func (f *File) newUnnamed() *os.File {
	for _, dir := range append([]string{filepath.Dir(f.home)}, fallbackDirs()...) {
		if file, err := createUnnamed(dir); err == nil {
			return file
		}
	}
	return nil
}

func (f *File) dropBackup() {
	if f.backup != nil {
		_ = f.backup.Close()
		f.backup = nil
	}
}

// Write appends. The backup gives way if the disk has no room for both.
func (f *File) Write(p []byte) (int, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if err := f.leaveIfChanged(); err != nil {
		return 0, err
	}
	size := f.written.Size()
	_, err := f.file.WriteAt(p, size)
	if err != nil && f.backup != nil {
		f.dropBackup()
		_, err = f.file.WriteAt(p, size)
	}
	if f.backup != nil {
		if _, err := f.backup.WriteAt(p, size); err != nil || size > largestBackup {
			f.dropBackup()
		}
	}
	if now, statErr := f.file.Stat(); statErr == nil {
		f.written = now
	}
	if err != nil {
		return int(f.written.Size() - size), err
	}
	// Somebody has changed the file in the instant of our write.
	if f.written.Size() != size+int64(len(p)) {
		err = f.useBackup()
	}
	return len(p), err
}

// ErrOverwritten reports a file that was changed in place, and had no backup.
var ErrOverwritten = errors.New("another program has overwritten it")

// leaveIfChanged goes on in the backup if somebody has written to the file, or truncated it.
func (f *File) leaveIfChanged() error {
	now, err := f.file.Stat()
	switch {
	case err != nil:
		return err
	case now.Size() != f.written.Size():
		return f.useBackup()
	case now.ModTime().Equal(f.written.ModTime()):
		return nil
	case f.backup != nil && !startsWith(f.backup, f.file, now.Size()):
		return f.useBackup()
	}
	f.written = now // it was only touched
	return nil
}

func (f *File) useBackup() error {
	if f.backup == nil {
		return ErrOverwritten
	}
	backup := f.backup
	f.loss.abandoned, f.backup = f.written, nil
	f.switchTo(backup, "")
	f.renewBackup()
	return nil
}

// switchTo goes on in another file with the same content.
func (f *File) switchTo(file *os.File, path string) {
	if file != f.file {
		_ = f.file.Close()
	}
	f.file, f.path = file, path
	f.written, _ = file.Stat()
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.backup != nil {
		return f.backup.ReadAt(p, offset)
	}
	return f.file.ReadAt(p, offset)
}

// Size returns the bytes that it holds.
func (f *File) Size() int64 {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.written.Size()
}

// Open returns the content as it is now, whether or not it has a name.
func (f *File) Open() (*os.File, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return Reopen(f.file)
}

// Path returns where the file is. If that is where it belongs, it is written as it was given.
func (f *File) Path() string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.path != "" && f.path != f.home {
		return f.path
	}
	if !f.isAt(f.givenHome) { // the working directory may be gone
		return f.home
	}
	return f.givenHome
}

// Commit gives the file its name, and replaces the file that had it.
func (f *File) Commit() error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if !f.uncommitted {
		return nil
	}
	named, err := f.file, os.Rename(f.path, f.home)
	if errors.Is(err, fs.ErrNotExist) {
		named, err = publishOver(f.file, f.home)
	}
	switch {
	case err == nil:
		f.settleAt(named, f.home)
	case !errors.Is(err, fs.ErrNotExist): // a folder that is gone is left to Check and Settle
		return err
	}
	f.uncommitted = false
	return nil
}

// Replace exchanges the whole content in one step, so that the path always names a file that
// opens. content may read the old one.
func (f *File) Replace(content io.Reader) error {
	next := f.newUnnamed()
	if next == nil {
		var err error
		next, err = createUnlinked(filepath.Dir(f.home))
		if err != nil {
			return err
		}
	}
	if _, err := io.Copy(next, content); err != nil {
		return errors.Join(err, next.Close())
	}

	f.mutex.Lock()
	defer f.mutex.Unlock()
	path := ""
	if f.leaveIfChanged() == nil && f.isAt(f.path) {
		named, err := publishOver(next, f.path)
		if named != next {
			_ = next.Close()
		}
		if err != nil {
			return err
		}
		next, path = named, f.path
	}
	f.switchTo(next, path)
	f.dropBackup()
	f.renewBackup()
	return nil
}

func (f *File) renewBackup() {
	if !f.wantsBackup || f.backup != nil || f.written.Size() > largestBackup {
		return
	}
	f.backup = f.newUnnamed()
	if f.backup != nil && copyAll(f.backup, f.file) != nil {
		f.dropBackup()
	}
}

// Close leaves the file where it is.
func (f *File) Close() error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.dropBackup()
	return f.file.Close()
}

// Discard removes a file that holds nothing of use. It may be closed.
func (f *File) Discard() {
	_ = f.Close()
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.isAt(f.path) {
		_ = os.Remove(f.path)
	}
}

// isAt reports whether a path is a name of the file, and no link to it.
func (f *File) isAt(path string) bool {
	found, err := os.Lstat(path)
	return err == nil && os.SameFile(found, f.written)
}
