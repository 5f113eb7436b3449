package durable

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/untrusted"
)

const (
	// removalTimeout is how long the end waits for somebody to finish removing the folder.
	removalTimeout = 3 * time.Second
	removalPoll    = 100 * time.Millisecond
	// noticeAfter is how long the file may be away before that is worth reporting.
	noticeAfter = 3 * time.Second
	// maxNames bounds the search for a name that is free.
	maxNames = 100
)

// loss is what is known while the file is not at home.
type loss struct {
	since, nextTry time.Time
	// abandoned is our own file that was truncated or overwritten, if one was.
	abandoned fs.FileInfo
	// reported is the last place that Check has reported.
	reported string
	watch    Watch
}

// fallbackDirs are the folders for a file that cannot be at home. The first outlasts a reboot.
func fallbackDirs() []string { return []string{"/var/tmp", "/tmp", os.TempDir()} }

// FolderFor returns dir, or a temporary folder if that is gone. Making it again could fail its owner's mkdir.
func FolderFor(dir string) string {
	for _, folder := range append([]string{dir}, fallbackDirs()...) {
		if info, err := os.Stat(folder); err == nil && info.IsDir() {
			return folder
		}
	}
	return dir
}

// Check looks whether the file is still at home, which costs two system calls. If it is not, it
// is written out again at once in a temporary folder, and goes home as soon as that is harmless.
// Check returns its path, once, if it has been away for some seconds.
func (f *File) Check() (away string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.uncommitted || f.leaveIfChanged() != nil || f.isHome() {
		return ""
	}
	if f.loss.since.IsZero() {
		f.loss.since = time.Now()
	}
	if time.Now().After(f.loss.nextTry) {
		f.rescue()
	}
	if f.path == f.home || !f.isAt(f.path) || f.loss.reported == f.path || time.Since(f.loss.since) < noticeAfter {
		return ""
	}
	f.loss.reported = f.path
	return f.path
}

func (f *File) rescue() {
	began, err := time.Now(), fs.ErrExist
	if f.mayReturn() {
		err = f.moveTo(f.home)
	}
	// A file that was only renamed is safe, and would stop growing if we left it for a copy.
	if err != nil && !hasName(f.file) {
		err = f.moveToFallback()
	}
	if err != nil { // a disk that is full must not be filled again and again
		f.loss.nextTry = time.Now().Add(backoffFactor * time.Since(began))
	}
}

func (f *File) isHome() bool {
	if !f.isAt(f.home) {
		return false
	}
	f.settleAt(f.file, f.home) // somebody may have moved it back
	f.loss = loss{}
	return true
}

// mayReturn reports whether a new file in the folder cannot make another program fail. One that
// is gone stays so, or a later mkdir would; and one that is new and empty may be meant for `git clone`.
func (f *File) mayReturn() bool {
	dir := filepath.Dir(f.home)
	now, err := os.Lstat(dir)
	if err != nil || f.folder != nil && !os.SameFile(now, f.folder) {
		f.folder = nil
	}
	if err != nil || f.folder == nil && isEmpty(dir) || !f.loss.watch.IsQuiet(dir) {
		return false
	}
	f.folder = now
	return true
}

func isEmpty(dir string) bool {
	folder, err := os.OpenRoot(dir) // unlike Open, it cannot block on a FIFO
	if err != nil {
		return true
	}
	defer folder.Close()
	entries, _ := fs.ReadDir(folder.FS(), ".")
	return len(entries) == 0
}

// moveToFallback gives the file a name in one of the fallbackDirs, unless it has one.
func (f *File) moveToFallback() (err error) {
	if f.path != f.home && f.isAt(f.path) {
		return nil
	}
	f.path = ""
	for _, dir := range fallbackDirs() {
		name := fmt.Sprintf("memcensus-%d-%s", os.Getpid(), filepath.Base(f.home))
		err = f.moveNear(Resolve(filepath.Join(dir, name)))
		if err == nil {
			break
		}
	}
	return err
}

// Settle gives the file its last name: its own, or one beside it if another file has taken that.
// It makes the folder again if need be. Where that fails, the file stays in a temporary folder.
func (f *File) Settle() error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	err := f.leaveIfChanged()
	// A change within one tick of the file system's clock shows only in the content.
	if err == nil && f.backup != nil && !startsWith(f.backup, f.file, f.written.Size()) {
		err = f.useBackup()
	}
	if err != nil || f.isHome() {
		return err
	}
	dir := filepath.Dir(f.home)
	for began := time.Now(); isInUse(dir) && time.Since(began) < removalTimeout; {
		time.Sleep(removalPoll)
	}
	if MakeFolder(dir, 0o777) == nil && f.moveNear(f.home) == nil {
		return nil
	}
	return f.moveToFallback()
}

// moveNear is moveTo with a number in the name if that is taken.
func (f *File) moveNear(path string) error {
	extension := filepath.Ext(path)
	err := f.moveTo(path)
	for n := 2; n < maxNames && errors.Is(err, fs.ErrExist); n++ {
		err = f.moveTo(fmt.Sprintf("%s-%d%s", strings.TrimSuffix(path, extension), n, extension))
	}
	return err
}

func (f *File) moveTo(path string) error {
	publish := Publish
	if f.isSuperseded(path) {
		publish = publishOver
	}
	named, err := publish(f.file, path)
	if err == nil {
		f.settleAt(named, path)
	}
	return err
}

// settleAt goes on in a file with the same content, and removes the one that Check had made.
func (f *File) settleAt(file *os.File, path string) {
	if f.path != path && f.path != f.home && f.isAt(f.path) {
		_ = os.Remove(f.path)
	}
	if file != f.file {
		f.switchTo(file, path)
	}
	f.path = path
}

// isSuperseded reports whether the file at path holds nothing but the start of ours. That is so of
// our own after it was truncated, and of a copy that came back from `git stash`.
func (f *File) isSuperseded(path string) bool {
	found, err := os.Lstat(path)
	if err != nil || path != f.home || !found.Mode().IsRegular() {
		return false
	}
	if found.Size() == 0 {
		return f.loss.abandoned != nil && os.SameFile(found, f.loss.abandoned)
	}
	other, err := untrusted.Open("", path)
	if err != nil {
		return false
	}
	defer other.Close()
	return startsWith(f.file, other, found.Size())
}
