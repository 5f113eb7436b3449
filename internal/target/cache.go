package target

import (
	"io"
	"sync"

	"github.com/memcensus/memcensus/internal/model"
)

// maxCachedFiles keeps a Cache from growing for ever under a build or a test suite.
const maxCachedFiles = 4096

// FileKey identifies one version of an executable, as one user runs it. The user is part of it
// because a cache may hold what was learnt from a process, which must not mislead about another's.
type FileKey struct {
	model.FileID
	// Changed is the time of the inode's last change, in nanoseconds.
	Changed int64
	UID     uint32
}

// Cache remembers what a source has found out about each executable. Its zero value is empty, and
// it is safe for concurrent use.
type Cache[V any] struct {
	mutex  sync.Mutex
	values map[FileKey]V
}

// Get returns the value for a process's executable. It calls examine for one that is new.
func (c *Cache[V]) Get(process Process, examine func(executable io.ReaderAt) V) (V, error) {
	var none V
	key, err := process.ExecutableKey()
	if err != nil {
		return none, err
	}
	c.mutex.Lock()
	value, isKnown := c.values[key]
	c.mutex.Unlock()
	if isKnown {
		return value, nil
	}

	file, err := openForCache(process)
	if err != nil {
		return none, err
	}
	defer file.Close()
	// After an exec, the file would be another key's.
	if after, err := process.ExecutableKey(); err != nil || after != key {
		return none, ErrExited
	}
	return c.add(key, examine(file)), nil
}

// File is an open file that is read by offset.
type File interface {
	io.ReaderAt
	io.Closer
}

// unchecked is a Process that can open its executable at less cost if it need not check for an exec.
// A Cache does that itself, by the key.
type unchecked interface{ OpenExecutableUnchecked() (File, error) }

func openForCache(process Process) (File, error) {
	if p, ok := process.(unchecked); ok {
		if file, err := p.OpenExecutableUnchecked(); err == nil {
			return file, nil
		}
	}
	return process.OpenExecutable()
}

// add returns the value that stands, which is the earlier one if two were found at once.
func (c *Cache[V]) add(key FileKey, value V) V {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if earlier, isKnown := c.values[key]; isKnown {
		return earlier
	}
	if c.values == nil || len(c.values) >= maxCachedFiles {
		c.values = map[FileKey]V{}
	}
	c.values[key] = value
	return value
}
