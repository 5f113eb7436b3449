// Package distro knows where the distributions keep the symbols that they strip from their programs.
// The files that it reads may be a hostile container's.
package distro

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/memcensus/memcensus/internal/untrusted"
)

const (
	maxSystems = 64
	// maxReadBytes bounds all that is read of one system's databases.
	maxReadBytes = 256 << 20
)

// Systems holds the root directories of processes, so that their packages can be looked up after they have ended.
// It is not safe for concurrent use.
type Systems struct {
	own    *System
	others []*System
}

// System is the files below one root directory. It is safe for concurrent use.
type System struct {
	// root and handle are empty for our own.
	root     string
	handle   *os.File
	identity os.FileInfo

	mu        sync.Mutex
	readBytes int
	release   map[string]string // nil until it is read
	// owners has the files of the packages whose lists have been read, by pathKey. It is nil until one is wanted.
	owners map[uint64]*debianPackage
	unread []*debianPackage
}

// At returns the system at a process's root directory, or our own for "". It reads nothing, and returns nil
// if there is no way in.
func (all *Systems) At(root string) *System {
	if all.own == nil {
		all.own = &System{}
		all.own.identity, _ = os.Stat("/")
	}
	identity, err := os.Stat(root)
	if root == "" || os.SameFile(identity, all.own.identity) {
		return all.own
	}
	if i := slices.IndexFunc(all.others, func(s *System) bool { return os.SameFile(identity, s.identity) }); i >= 0 {
		return all.others[i]
	}
	if err != nil || len(all.others) >= maxSystems {
		return nil
	}
	handle, err := os.Open(root)
	if err != nil {
		return nil
	}
	system := &System{root: "/proc/self/fd/" + strconv.Itoa(int(handle.Fd())), handle: handle, identity: identity}
	all.others = append(all.others, system)
	return system
}

// Close lets go of the directories.
func (all *Systems) Close() (err error) {
	for _, system := range all.others {
		system.mu.Lock()
		system.readBytes = maxReadBytes // its descriptor may soon be another file's
		err = errors.Join(err, system.handle.Close())
		system.mu.Unlock()
	}
	all.others = nil
	return err
}

// File is a stripped program or library.
type File struct {
	Path, BuildID string
	// DebugLink is the name in .gnu_debuglink, and Note the text in .note.package.
	DebugLink, Note string
}

// Origin returns the distribution that a file came with, and the package that has its symbols. Either is
// empty if it is not known.
func (s *System) Origin(file File) (distribution, debugPackage string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Packaging leaves a link when it keeps the symbols that it strips.
	if file.DebugLink == "" {
		return "", ""
	}
	var note struct{ Type, Name, Version, OS, OSCPE string }
	_ = json.Unmarshal([]byte(file.Note), &note) // most files have none
	if note.Type == "rpm" {
		return s.identifyBy(note.OS + note.OSCPE), plainOrEmpty(note.Name + "-" + note.Version)
	}
	isPackaged := slices.ContainsFunc([]string{"/usr/", "/lib", "/bin/", "/sbin/"}, func(dir string) bool {
		return strings.HasPrefix(file.Path, dir)
	}) && !strings.HasPrefix(file.Path, "/usr/local/")
	id := s.identify()
	switch {
	case !isPackaged || id == "":
		return "", ""
	case id == alpine:
		debugPackage = s.apkPackage(file.Path)
	case id == debian || id == ubuntu:
		debugPackage = s.dpkgPackage(file)
	default:
		return id, ""
	}
	if debugPackage == "" && note.Type == "" {
		return "", ""
	}
	return id, plainOrEmpty(debugPackage)
}

// identifyBy returns the known distribution that a text mentions, or else the system's.
func (s *System) identifyBy(text string) string {
	for _, d := range known {
		if strings.Contains(strings.ToLower(text), d.id) {
			return d.id
		}
	}
	return s.identify()
}

// identify returns the known distribution that the system is or derives from, or "".
func (s *System) identify() string {
	if s.release == nil {
		s.release = map[string]string{}
		for _, path := range []string{"/usr/lib/os-release", "/etc/os-release"} { // the latter has the last word
			for line := range s.lines(path) {
				if key, value, _ := strings.Cut(line, "="); key == "ID" || key == "ID_LIKE" {
					s.release[key] = strings.Trim(value, `"'`)
				}
			}
		}
	}
	for id := range strings.FieldsSeq(s.release["ID"] + " " + s.release["ID_LIKE"]) {
		if find(id) != nil {
			return id
		}
	}
	return ""
}

// lines yields those of a file, and none if it cannot be read.
func (s *System) lines(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		const openingBytes = 4 << 10 // so that empty files are not free
		s.readBytes += openingBytes
		if s.readBytes >= maxReadBytes {
			return
		}
		file, err := untrusted.Open(s.root, path)
		if err != nil {
			return
		}
		defer file.Close()
		scanner := bufio.NewScanner(io.LimitReader(file, int64(maxReadBytes-s.readBytes)))
		for scanner.Scan() && yield(scanner.Text()) {
			s.readBytes += len(scanner.Bytes()) + 1
		}
	}
}
