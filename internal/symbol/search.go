package symbol

import (
	"encoding/hex"
	"errors"
	"hash/crc32"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/symbol/debuginfod"
	"github.com/memcensus/memcensus/internal/symbol/distro"
	"github.com/memcensus/memcensus/internal/symbol/elffile"
	"github.com/memcensus/memcensus/internal/untrusted"
)

const systemDebugDir = "/usr/lib/debug"

// search finds the files of one binary, and owns those that it opens.
type search struct {
	root string // of the process; empty if it is ours or out of reach
	user untrusted.User
	dirs *debugDirs
	// servers may be nil. So may system, if no package is to be named.
	servers *debuginfod.Client
	system  *distro.System
	memory  *elffile.Budget
	// checksums pays for the files that are read whole.
	checksums *elffile.Budget
	opened    []*object
}

func (s *search) close() error {
	var errs []error
	for _, file := range s.opened {
		errs = append(errs, file.close())
	}
	s.opened = nil
	return errors.Join(errs...)
}

// open returns the file at a place if it has the build id, or any if that is empty.
func (s *search) open(at place, buildID string) *object {
	var file *object
	if buildID != "" || at.vouched {
		file = openObject(at, s.memory)
	} else {
		// Nothing shows that the process has ever seen this file.
		_ = s.user.Do(func() error { file = openObject(at, s.memory); return nil })
	}
	if file == nil {
		return nil
	}
	if buildID != "" && file.BuildID != buildID {
		_ = file.close() // nothing was written
		return nil
	}
	s.opened = append(s.opened, file)
	return file
}

func (s *search) first(places []place, buildID string) *object {
	for _, at := range places {
		if file := s.open(at, buildID); file != nil {
			return file
		}
	}
	return nil
}

// byBuildID lists the places that are named after a build id.
func (s *search) byBuildID(buildID string) []place {
	if id, err := hex.DecodeString(buildID); err != nil || len(id) < 2 {
		return nil
	}
	name := path.Join(".build-id", buildID[:2], buildID[2:]+".debug")
	return append(s.dirs.places(name), onBothSides(s.root, path.Join(systemDebugDir, name))...)
}

// inCache returns the place of a file that has been downloaded.
func (s *search) inCache(buildID string) []place {
	if s.servers == nil {
		return nil
	}
	if path := s.servers.Path(buildID); path != "" {
		return []place{{path: path}}
	}
	return nil
}

// debugLink is a binary's note of its debug file.
type debugLink struct {
	name     string
	checksum uint32
}

func readDebugLink(file *object) debugLink {
	if file == nil {
		return debugLink{}
	}
	note := file.Section(".gnu_debuglink").At(0)
	name := note.String()
	note.Skip(-note.Offset() % 4)
	checksum := uint32(note.Uint(4))
	if note.Failed() || strings.Contains(name, "/") {
		return debugLink{}
	}
	return debugLink{name, checksum}
}

// matches compares the checksum. It reads the whole file, so it is for binaries without a build id.
func (l debugLink) matches(file *object, budget *elffile.Budget) bool {
	if !budget.Spend(file.identity.size) {
		return false
	}
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, io.NewSectionReader(file.handle, 0, file.identity.size))
	return err == nil && sum.Sum32() == l.checksum
}

// byDebugLink lists the places where a link may lead from the binary at binaryPath.
func (s *search) byDebugLink(link debugLink, binaryPath string) []place {
	if link.name == "" {
		return nil
	}
	dir := path.Dir(binaryPath)
	return slices.Concat(
		s.dirs.places(link.name),
		s.dirs.places(path.Join(path.Join("/", dir), link.name)),
		onBothSides(s.root, path.Join(dir, link.name)),
		onBothSides(s.root, path.Join(dir, ".debug", link.name)),
		onBothSides(s.root, path.Join(systemDebugDir, dir, link.name)),
	)
}

// supplement opens the dwz file of a file that lies in dir, or returns nil.
func (s *search) supplement(file *object, dir string) *object {
	name, buildID := file.SupplementLink()
	if buildID == "" {
		return nil
	}
	if !path.IsAbs(name) {
		name = dir + "/" + name // not cleaned: dir may end in a symbolic link
	}
	return s.first(append(s.byBuildID(buildID), onBothSides(s.root, name)...), buildID)
}
