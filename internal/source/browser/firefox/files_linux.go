package firefox

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/format/aboutmemory"
	"github.com/memcensus/memcensus/internal/untrusted"
)

const (
	// incomplete begins a report's name until Firefox renames it.
	incomplete = "incomplete-"
	// largestAbandoned is far above the file that Firefox leaves when it drops a request.
	largestAbandoned     = 256
	largestAbandonedText = 16 * largestAbandoned // once unpacked
)

// reportName allows for the counter that Firefox adds when a name is taken.
var reportName = regexp.MustCompile(`^(?:incomplete-)?unified-memory-report-\d+-(\d+)\.json(?:-\d+)?\.gz$`)

// reportFiles are those that one process writes in answer to one request. Others
// may write to the directory too, so nothing in it is trusted.
type reportFiles struct {
	dir *os.File
	// PID is the one in their names, and UID their owner.
	PID int
	UID uint32
	// Earlier names are those of someone else's reports.
	Earlier []string
}

// names lists the files, also those that have no content yet.
func (f *reportFiles) names() (ours []string) {
	if _, err := f.dir.Seek(0, io.SeekStart); err != nil {
		return nil
	}
	for {
		batch, err := f.dir.Readdirnames(1024)
		for _, name := range batch {
			if !strings.HasSuffix(name, ".gz") || slices.Contains(f.Earlier, name) {
				continue
			}
			match := reportName.FindStringSubmatch(name)
			if match != nil && match[1] == strconv.Itoa(f.PID) && f.size(name) >= 0 {
				ours = append(ours, name)
			}
		}
		if err != nil {
			return ours
		}
	}
}

// ignorePresent makes sure that a report that was asked for earlier, and may still
// be renamed, is neither read nor removed.
func (f *reportFiles) ignorePresent() {
	for _, name := range f.names() {
		f.Earlier = append(f.Earlier, name, strings.TrimPrefix(name, incomplete))
	}
}

// size returns a file's size, or -1 for anything but a regular file of the process's user.
func (f *reportFiles) size(name string) int64 {
	var status unix.Stat_t
	if unix.Fstatat(int(f.dir.Fd()), name, &status, unix.AT_SYMLINK_NOFOLLOW) != nil || !f.owns(&status) {
		return -1
	}
	return status.Size
}

func (f *reportFiles) owns(status *unix.Stat_t) bool {
	return status.Mode&unix.S_IFMT == unix.S_IFREG && status.Uid == f.UID && status.Nlink == 1
}

// open opens a file, and makes it private: it holds URLs and the strings of pages, and
// Firefox lets everyone read it.
func (f *reportFiles) open(name string) (*os.File, error) {
	pin, err := untrusted.Name(fmt.Sprintf("/proc/self/fd/%d/%s", f.dir.Fd(), name))
	if err != nil {
		return nil, err
	}
	defer pin.Close()
	if !f.owns(&pin.Status) {
		return nil, os.ErrNotExist
	}
	file, err := pin.Open()
	if err == nil && pin.Status.Mode&0o077 != 0 {
		_ = file.Chmod(0o600)
	}
	return file, err
}

// unpack calls read with the content of a file.
func (f *reportFiles) unpack(name string, read func(io.Reader) error) error {
	file, err := f.open(name)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // nothing was written
	content, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	return read(content)
}

func (f *reportFiles) parse(name string) (report *aboutmemory.Report, err error) {
	err = f.unpack(name, func(content io.Reader) (err error) {
		report, err = aboutmemory.Parse(content)
		return err
	})
	return report, err
}

// isAbandoned reports whether Firefox has closed a file without writing a record.
func (f *reportFiles) isAbandoned(name string) bool {
	return f.size(name) <= largestAbandoned && f.unpack(name, func(content io.Reader) error {
		text, err := io.ReadAll(io.LimitReader(content, largestAbandonedText))
		if err == nil && !strings.HasSuffix(strings.TrimSpace(string(text)), "[") {
			return io.ErrNoProgress
		}
		return err
	}) == nil
}

func (f *reportFiles) remove(name string) { _ = unix.Unlinkat(int(f.dir.Fd()), name, 0) }

// progress is what has become of a request.
type progress struct {
	// finished and unfinished are the names of its file, if it has one.
	finished, unfinished string
	// dropped is true if Firefox was busy with another report, and will not write this one.
	dropped bool
}

// look finds out how far Firefox is, and removes what it has abandoned.
func (f *reportFiles) look() (p progress) {
	for _, name := range f.names() {
		switch {
		case !strings.HasPrefix(name, incomplete):
			// An empty file holds the name until the report is renamed to it.
			if f.size(name) > 0 {
				p.finished = name
			}
		case f.isAbandoned(name):
			f.remove(name)
			p.dropped = true
		default:
			p.unfinished = name
		}
	}
	return p
}

func (f *reportFiles) removeAll() {
	for _, name := range f.names() {
		f.remove(name)
	}
}
