package durable

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"
)

// Publish gives the content of a file a name that is free, in a folder whose path has no links.
// It returns the file itself if it could be linked there, so that one that was only renamed goes on
// growing under both names; and otherwise a copy.
func Publish(file *os.File, path string) (named *os.File, err error) {
	err = inFolder(filepath.Dir(path), func(dir string) error {
		named, err = publishIn(file, filepath.Join(dir, filepath.Base(path)))
		return err
	})
	return named, err
}

func publishIn(file *os.File, path string) (*os.File, error) {
	if err := link(file, path); err == nil {
		return file, nil
	}
	copied, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if err := copyAll(copied, file); err != nil {
		return nil, errors.Join(err, copied.Close(), os.Remove(path))
	}
	return copied, nil
}

// publishOver is Publish in the place of another file, in one step.
func publishOver(file *os.File, path string) (named *os.File, err error) {
	err = inFolder(filepath.Dir(path), func(dir string) error {
		temporary := filepath.Join(dir, ".memcensus-"+rand.Text())
		named, err = publishIn(file, temporary)
		if err != nil {
			return err
		}
		err = os.Rename(temporary, filepath.Join(dir, filepath.Base(path)))
		if err != nil {
			_ = os.Remove(temporary)
		}
		return err
	})
	if err != nil && named != nil && named != file {
		_ = named.Close()
	}
	return named, err
}

func copyAll(to, from *os.File) error {
	_, err := io.Copy(to, io.NewSectionReader(from, 0, math.MaxInt64))
	return err
}

// createUnlinked is createUnnamed for a file system that cannot do that.
func createUnlinked(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, ".memcensus-")
	if err == nil {
		_ = os.Remove(file.Name())
	}
	return file, err
}

// startsWith reports whether the first size bytes of two files are there, and the same.
func startsWith(a, b io.ReaderAt, size int64) bool {
	const chunk = 64 << 10
	first, second := make([]byte, chunk), make([]byte, chunk)
	for offset := int64(0); offset < size; offset += chunk {
		n := int(min(chunk, size-offset))
		readFirst, _ := a.ReadAt(first[:n], offset)
		readSecond, _ := b.ReadAt(second[:n], offset)
		if readFirst != n || readSecond != n || !bytes.Equal(first[:n], second[:n]) {
			return false
		}
	}
	return true
}

// Watch tells when whoever was removing files from a folder has finished. Its zero value is ready.
type Watch struct {
	seen  fs.FileInfo
	until time.Time
}

const (
	// quietTime is how long a folder must have stayed as it is.
	quietTime = 900 * time.Millisecond
	// backoffFactor is the pause after a costly attempt, as a multiple of its time: a fiftieth of a core.
	backoffFactor = 50
)

// IsQuiet reports whether a folder has not changed for a while, as far as earlier calls have seen,
// and no process has it or one below it open, as `rm -r` has. A file made sooner would fail that rm.
func (w *Watch) IsQuiet(dir string) bool {
	now, err := os.Lstat(dir)
	if err != nil || w.seen == nil || !os.SameFile(now, w.seen) || !now.ModTime().Equal(w.seen.ModTime()) {
		w.seen, w.until = now, time.Now().Add(quietTime)
		return false
	}
	began := time.Now()
	if began.Before(w.until) {
		return false
	}
	inUse := isInUse(dir)
	w.until = time.Now().Add(backoffFactor * time.Since(began))
	// That process may have left during the search.
	after, err := os.Lstat(dir)
	return !inUse && err == nil && after.ModTime().Equal(now.ModTime())
}
