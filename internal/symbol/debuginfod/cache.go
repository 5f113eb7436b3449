package debuginfod

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"debug/elf"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/symbol/elffile"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// entryName is the name of a debug file, in a URL and in the folder of its build id. An empty
// one says that no server had it.
const entryName = "debuginfo"

// control is a file in the cache that holds a number of seconds.
type control struct {
	name     string
	fallback time.Duration
}

var (
	missAge       = control{"cache_miss_s", 10 * time.Minute}
	cleanInterval = control{"cache_clean_interval_s", 24 * time.Hour}
	maxUnusedAge  = control{"max_unused_age_s", 7 * 24 * time.Hour}

	errWrongFile = errors.New("it sent something other than the debug file that was asked for")
)

// cache is the folder of elfutils' client. It may be another user's, so nothing in it is trusted.
type cache string

func findCache() cache {
	if dir := os.Getenv("DEBUGINFOD_CACHE_PATH"); dir != "" {
		return cache(dir)
	}
	home, _ := os.UserHomeDir()
	home = cmp.Or(home, "/")
	old := filepath.Join(home, ".debuginfod_client_cache")
	if _, err := os.Stat(old); err == nil {
		return cache(old)
	}
	return cache(filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache")), "debuginfod_client"))
}

func (c cache) entry(buildID string) string { return filepath.Join(string(c), buildID, entryName) }

// find returns the path of a build id's debug file and the build id of its dwz file, or nothing.
func (c cache) find(buildID string) (path, supplement string) {
	handle, err := untrusted.Open("", c.entry(buildID))
	if err != nil {
		return "", ""
	}
	defer handle.Close()
	file := debugFile(handle, buildID)
	if file == nil {
		return "", ""
	}
	_, supplement = file.SupplementLink()
	return c.entry(buildID), supplement
}

// debugFile returns nil unless content has the build id. The list of sections is at a file's end, so one
// that is cut short has none.
func debugFile(content io.ReaderAt, buildID string) *elffile.File {
	file, err := elffile.Glance(content)
	if err != nil || file.BuildID != buildID || file.SectionOfType(elf.SHT_STRTAB) == nil {
		return nil
	}
	return file
}

func (c cache) read(setting control) time.Duration {
	const maxBytes = 64
	text, _ := untrusted.Head(filepath.Join(string(c), setting.name), maxBytes)
	if seconds, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	return setting.fallback
}

// hasMiss reports whether some client has lately asked for a build id in vain.
func (c cache) hasMiss(buildID string) bool {
	info, err := os.Stat(c.entry(buildID))
	return err == nil && info.Size() == 0 && time.Since(info.ModTime()) < c.read(missAge)
}

// edit calls change with the cache, which no link leads out of. Root acts as the user whose folder
// it is, so that after sudo the user can still use it.
func (c cache) edit(change func(*os.Root) error) error {
	return untrusted.OwnerOnWayTo(string(c)).Do(func() error {
		if err := os.MkdirAll(string(c), 0o700); err != nil {
			return err
		}
		root, err := os.OpenRoot(string(c))
		if err != nil {
			return err
		}
		defer root.Close()
		return change(root)
	})
}

// prepare makes the cache, with the file whose time is that of the last cleaning.
func (c cache) prepare() error {
	return c.edit(func(root *os.Root) error {
		return createNew(root, cleanInterval.name, strconv.Itoa(int(cleanInterval.fallback.Seconds())))
	})
}

// createNew writes a file, unless there is one.
func createNew(root *os.Root, name, text string) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

// noteMiss is for a build id that no server has. If it fails, they are asked again next time.
func (c cache) noteMiss(buildID string) {
	name := filepath.Join(buildID, entryName)
	_ = c.edit(func(root *os.Root) error {
		if info, err := root.Lstat(name); err == nil && info.Size() == 0 {
			_ = root.Remove(name)
		}
		return errors.Join(root.MkdirAll(buildID, 0o700), createNew(root, name, ""))
	})
}

// store keeps content if it is the debug file of a build id. Until then no client sees it.
func (c cache) store(buildID string, content io.Reader) error {
	buffered := bufio.NewReader(content)
	if start, err := buffered.Peek(len(elf.ELFMAG)); err != nil && !errors.Is(err, io.EOF) {
		return err
	} else if string(start) != elf.ELFMAG {
		return errWrongFile
	}
	name := filepath.Join(buildID, entryName)
	draft := name + "." + rand.Text()
	return c.edit(func(root *os.Root) error {
		if err := root.MkdirAll(buildID, 0o700); err != nil {
			return err
		}
		file, err := root.OpenFile(draft, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o400)
		if err != nil {
			return err
		}
		defer root.Remove(draft) //nolint:errcheck // it is gone if all went well
		_, err = io.Copy(file, buffered)
		if err == nil && debugFile(file, buildID) == nil {
			err = errWrongFile
		}
		if err := cmp.Or(err, file.Close()); err != nil {
			return err
		}
		return root.Rename(draft, name)
	})
}

// clean removes the debug files that nobody has read for long, if it is time for that. What else
// other clients keep is left to them.
func (c cache) clean() {
	_ = c.edit(func(root *os.Root) error {
		last, err := root.Stat(cleanInterval.name)
		if err != nil || time.Since(last.ModTime()) < c.read(cleanInterval) {
			return err
		}
		now, limit := time.Now(), c.read(maxUnusedAge)
		names, _ := fs.Glob(root.FS(), "*/"+entryName+"*")
		for _, name := range names {
			info, err := root.Lstat(name)
			dir := filepath.Dir(name)
			if err == nil && validID.MatchString(dir) && now.Sub(lastUse(info, now)) >= limit {
				_, _ = root.Remove(name), root.Remove(dir) // the folder goes only if it is empty
			}
		}
		return root.Chtimes(cleanInterval.name, now, now)
	})
}
