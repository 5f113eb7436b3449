package distro

import (
	"cmp"
	"hash/maphash"
	"path"
	"regexp"
	"slices"
	"strings"
)

const (
	dpkgDir     = "/var/lib/dpkg"
	maxPackages = 50_000
	maxFiles    = 1 << 20
)

// debianPackage is one that is installed.
type debianPackage struct {
	name, version string
	// list is the name of the file that lists its files.
	list string
}

// ownDebugPackages matches the packages whose symbols are not in NAME-dbgsym. They are in the first group and -dbg.
var ownDebugPackages = regexp.MustCompile(`^(libc6|(?:lib)?python3\.\d+|openjdk-\d+|liblua5\.\d-0)` +
	`(-minimal|-stdlib|-(jre|jdk)(-headless)?)?$`)

// dpkgPackage returns the debug package of a file, with its version.
func (s *System) dpkgPackage(file File) string {
	// Debian's tools name the debug file after the build id. Another link is a vendor's, who has no such package.
	if len(file.BuildID) < 2 || file.DebugLink != file.BuildID[2:]+".debug" {
		return ""
	}
	owner := s.debianOwner(file.Path)
	if owner == nil {
		return ""
	}
	if match := ownDebugPackages.FindStringSubmatch(owner.name); match != nil {
		return match[1] + "-dbg=" + owner.version
	}
	return owner.name + "-dbgsym=" + owner.version
}

// debianOwner returns the package that has a file, or nil. It reads each package's list at most once.
func (s *System) debianOwner(file string) *debianPackage {
	if s.owners == nil {
		s.owners, s.unread = map[uint64]*debianPackage{}, s.readDpkg()
	}
	// A package is mostly named like its program, so few lists have to be read.
	base := path.Base(file)
	slices.SortFunc(s.unread, func(a, b *debianPackage) int {
		return cmp.Compare(commonPrefix(b.name, base), commonPrefix(a.name, base))
	})
	for ; s.owners[pathKey(file)] == nil && len(s.unread) > 0; s.unread = s.unread[1:] {
		for line := range s.lines(dpkgDir + "/info/" + s.unread[0].list) {
			holdsNoCode := strings.HasPrefix(line, "/usr/share/") || strings.HasPrefix(line, "/usr/include/")
			if !holdsNoCode && len(s.owners) < maxFiles {
				s.owners[pathKey(line)] = s.unread[0]
			}
		}
	}
	return s.owners[pathKey(file)]
}

var pathSeed = maphash.MakeSeed()

// pathKey allows for /bin and /lib being links into /usr, which a package's list may not know.
func pathKey(file string) uint64 { return maphash.String(pathSeed, strings.TrimPrefix(file, "/usr")) }

func (s *System) readDpkg() (packages []*debianPackage) {
	var name, architecture string
	isPerArchitecture := false
	for line := range s.lines(dpkgDir + "/status") {
		// dpkg writes the fields in this order.
		switch key, value, _ := strings.Cut(line, ": "); key {
		case "Package":
			name, isPerArchitecture = value, false
		case "Architecture":
			architecture = value
		case "Multi-Arch":
			isPerArchitecture = value == "same"
		case "Version":
			list := name
			if isPerArchitecture {
				list += ":" + architecture
			}
			if plainOrEmpty(list) != "" && len(packages) < maxPackages {
				packages = append(packages, &debianPackage{name, value, list + ".list"})
			}
		}
	}
	return packages
}

func commonPrefix(a, b string) (length int) {
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}

// apkPackage returns the debug package of a file. It is named after the package from which the file's own was split.
func (s *System) apkPackage(file string) string {
	var origin, dir string
	for line := range s.lines("/lib/apk/db/installed") {
		switch key, value, _ := strings.Cut(line, ":"); key {
		case "P", "o":
			origin = value
		case "F":
			dir = "/" + value + "/"
		case "R":
			if pathKey(dir+value) == pathKey(file) {
				return origin + "-dbg"
			}
		}
	}
	return ""
}
