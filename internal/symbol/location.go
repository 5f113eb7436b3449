package symbol

import (
	"fmt"
	"os"
	"strings"

	"github.com/memcensus/memcensus/internal/untrusted"
)

// Location says where to find a program or library.
type Location struct {
	// Path is the file's name as the process knew it. BuildID is lower-case hex;
	// if it is empty, the file at Path is taken on trust.
	Path, BuildID string
	// PID, if not 0, is a live process that has the file loaded. Through it we
	// reach deleted files and those of other mount namespaces.
	PID int
	// Start and End, if not 0, bound one mapping of the file in that process.
	Start, End uint64
	// User is the process's. A file that is taken on trust must be one that it could read.
	User untrusted.User
}

// deletedMark is what the kernel appends to the path of an unlinked file.
const deletedMark = " (deleted)"

func (l Location) cleanPath() string { return strings.TrimSuffix(l.Path, deletedMark) }

// root returns the process's root directory, or "" if there is no way into it.
func (l Location) root() string {
	if l.PID == 0 {
		return ""
	}
	root := fmt.Sprintf("/proc/%d/root", l.PID)
	if _, err := os.Stat(root); err != nil {
		return ""
	}
	return root
}

// places lists where the file may be, the surest first.
func (l Location) places() []place {
	root := l.root()
	var links []string
	if root != "" {
		links = []string{
			fmt.Sprintf("/proc/%d/map_files/%x-%x", l.PID, l.Start, l.End),
			fmt.Sprintf("/proc/%d/exe", l.PID),
		}
	}
	if l.BuildID == "" {
		return l.placesOnTrust(root, links)
	}
	var places []place
	for _, link := range links {
		places = append(places, place{path: link, vouched: true})
	}
	return append(places, onBothSides(root, l.cleanPath())...)
}

// placesOnTrust lists the places for a file without a build id. It leaves out those where only a
// build id could tell the file from another: a library that was loaded at the same address since,
// a file that took the name of a deleted one, and our own file of a container's name.
func (l Location) placesOnTrust(root string, links []string) []place {
	var places []place
	deleted := l.Path != l.cleanPath()
	for _, link := range links {
		target, err := os.Readlink(link)
		if err == nil && strings.TrimSuffix(target, deletedMark) == l.cleanPath() {
			places = append(places, place{path: link, vouched: true})
			deleted = deleted || target != l.cleanPath()
		}
	}
	if deleted {
		return places
	}
	return append(places, place{root: root, path: l.Path})
}

// onBothSides returns a path as the process with that root sees it, and as we do.
func onBothSides(root, path string) []place {
	if root == "" {
		return []place{{path: path}}
	}
	return []place{{root: root, path: path}, {path: path}}
}
