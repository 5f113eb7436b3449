package kernel

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/symbol/buildid"
)

// maxBuildIDs keeps the cache from growing for ever under a build or a test suite.
const maxBuildIDs = 16 << 10

// addBuildIDs sets the build id on every mapping of a file that is executed.
func (g *Group) addBuildIDs(m *member, maps []model.Mapping) {
	if len(g.buildIDs) > maxBuildIDs {
		clear(g.buildIDs)
	}
	for i := range maps {
		mapping := &maps[i]
		if mapping.Perms&model.PermExec == 0 || !strings.HasPrefix(mapping.Path, "/") {
			continue
		}
		if _, known := g.buildIDs[mapping.File]; !known {
			g.buildIDs[mapping.File] = readBuildID(mapping.File, m.mapFile(mapping), m.dir+"/root"+mapping.Path, m.dir+"/exe")
		}
	}
	for i := range maps {
		if maps[i].File.Inode != 0 {
			maps[i].BuildID = g.buildIDs[maps[i].File]
		}
	}
}

// mapFile returns the link to a mapping's file, which only root may follow.
func (m *member) mapFile(mapping *model.Mapping) string {
	return fmt.Sprintf("/proc/%d/map_files/%x-%x", m.tid, mapping.Start, mapping.End())
}

// readBuildID tries several ways to one file. The target controls what they
// lead to, so each is checked before it is opened for reading.
func readBuildID(id model.FileID, paths ...string) string {
	for _, path := range paths {
		handle, err := open(path, unix.O_PATH)
		if err != nil {
			continue
		}
		pinned := fmt.Sprintf("/proc/self/fd/%d", handle)
		file := descriptor(-1)
		// Only the inode is compared: overlayfs and btrfs show another device in maps.
		if facts, err := statFile(pinned); err == nil && facts.regular && facts.id.Inode == id.Inode {
			file, _ = open(pinned, unix.O_RDONLY|unix.O_NONBLOCK)
		}
		handle.close()
		if file >= 0 {
			defer file.close()
			return buildid.Read(file)
		}
	}
	return ""
}
