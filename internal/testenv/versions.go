package testenv

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Version is one line of scripts/versions.txt: a release of a runtime or an allocator that is tested.
type Version struct {
	Name, Number string
	// Source is where it comes from, such as "system", "conda" or a release of Debian.
	Source string
	// Dir holds its files. It is "/" for the system's own.
	Dir string
}

// AllVersions returns the lines of scripts/versions.txt, installed or not.
func AllVersions() (versions []Version, err error) {
	text, err := os.ReadFile(Repo("scripts", "versions.txt"))
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		if len(fields) < 3 || strings.HasPrefix(line, "#") {
			continue
		}
		version := Version{Name: fields[0], Number: fields[1], Source: fields[2], Dir: "/"}
		if version.Source != "system" {
			version.Dir = Repo(".tools", "versions", strings.TrimPrefix(version.Name, ".")+"-"+version.Number)
		}
		versions = append(versions, version)
	}
	return versions, err
}

// IsInstalled reports whether `make versions` has put the version in its place.
func (v Version) IsInstalled() bool {
	_, err := os.Stat(filepath.Join(v.Dir, ".installed"))
	return err == nil || v.Source == "system"
}

// EachVersion runs a subtest for every tested version of a runtime or an allocator.
func EachVersion(t *testing.T, name string, test func(*testing.T, Version)) {
	t.Helper()
	Long(t, "it needs releases of "+name)
	versions, err := AllVersions()
	count := 0
	for _, version := range versions {
		if version.Name != name {
			continue
		}
		count++
		t.Run(version.Number, func(t *testing.T) {
			if !version.IsInstalled() {
				Unavailable(t, "needs %s %s; `make versions` installs it", name, version.Number)
			}
			test(t, version)
		})
	}
	if count == 0 {
		t.Fatalf("scripts/versions.txt lists no %s: %v", name, err)
	}
}

// Program returns the path of one of the version's programs.
func (v Version) Program(t testing.TB, name string) string {
	t.Helper()
	if v.Source != "system" {
		if path := filepath.Join(v.Dir, "usr", "bin", name); isFile(path) {
			return Program(t, path)
		}
		return Program(t, filepath.Join(v.Dir, "bin", name))
	}
	// The system's own comes before one that a version manager has put on the path.
	if path := filepath.Join("/usr/bin", name); name != "go" && isFile(path) {
		return Program(t, path)
	}
	return Program(t, name)
}

func isFile(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
