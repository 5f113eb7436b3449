package symbol

import (
	"fmt"
	"os"
	"strings"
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
}

// cleanPath returns the path without the kernel's mark for unlinked files.
func (l Location) cleanPath() string { return strings.TrimSuffix(l.Path, " (deleted)") }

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
	var places []place
	root := l.root()
	if root != "" {
		for _, link := range []string{
			fmt.Sprintf("/proc/%d/map_files/%x-%x", l.PID, l.Start, l.End),
			fmt.Sprintf("/proc/%d/exe", l.PID),
		} {
			// Another library may have been loaded at the same address since.
			if l.BuildID != "" || l.isTargetOf(link) {
				places = append(places, place{path: link})
			}
		}
	}
	// Without a build id to prove otherwise, a file that now has the name of a
	// deleted one, or our file of a container's name, is a different file.
	if l.BuildID == "" {
		return append(places, place{root, l.Path})
	}
	if root != "" {
		places = append(places, place{root, l.cleanPath()})
	}
	return append(places, place{path: l.cleanPath()})
}

func (l Location) isTargetOf(link string) bool {
	target, err := os.Readlink(link)
	return err == nil && Location{Path: target}.cleanPath() == l.cleanPath()
}
