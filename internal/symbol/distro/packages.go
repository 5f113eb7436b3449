package distro

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
)

const (
	dpkgDir     = "/var/lib/dpkg"
	maxPackages = 50_000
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
	if s.packages == nil {
		s.packages = s.readDpkg()
	}
	// A package is mostly named like its program, so few lists have to be read.
	base := path.Base(file.Path)
	slices.SortFunc(s.packages, func(a, b debianPackage) int {
		return cmp.Compare(commonPrefix(b.name, base), commonPrefix(a.name, base))
	})
	for _, p := range s.packages {
		for line := range s.lines(dpkgDir + "/info/" + p.list) {
			if !isSamePath(line, file.Path) {
				continue
			}
			if match := ownDebugPackages.FindStringSubmatch(p.name); match != nil {
				return match[1] + "-dbg=" + p.version
			}
			return p.name + "-dbgsym=" + p.version
		}
	}
	return ""
}

func (s *System) readDpkg() []debianPackage {
	packages := []debianPackage{}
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
				packages = append(packages, debianPackage{name, value, list + ".list"})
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
			if isSamePath(dir+value, file) {
				return origin + "-dbg"
			}
		}
	}
	return ""
}
