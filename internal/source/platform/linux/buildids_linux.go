package linux

import (
	"fmt"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/symbol/buildid"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// maxBuildIDs keeps the cache from growing for ever under a build or a test suite.
const maxBuildIDs = 16 << 10

// addBuildIDs sets the build id on every mapping of a file that is executed.
func (d *reader) addBuildIDs(m *member, maps []model.Mapping) {
	if len(d.buildIDs) > maxBuildIDs {
		clear(d.buildIDs)
	}
	for i := range maps {
		mapping := &maps[i]
		if mapping.Perms&model.PermExec == 0 || !strings.HasPrefix(mapping.Path, "/") {
			continue
		}
		if _, known := d.buildIDs[mapping.File]; !known {
			d.buildIDs[mapping.File] = m.readBuildID(mapping)
		}
	}
	for i := range maps {
		if maps[i].File.Inode != 0 {
			maps[i].BuildID = d.buildIDs[maps[i].File]
		}
	}
}

// mapFile returns the link to a mapping's file, which only root may follow.
func (m *member) mapFile(mapping *model.Mapping) string {
	return fmt.Sprintf("/proc/%d/map_files/%x-%x", m.tid, mapping.Start, mapping.End())
}

// readBuildID tries several ways to one file, since each needs other rights.
func (m *member) readBuildID(mapping *model.Mapping) string {
	for _, way := range []struct{ root, path string }{{"", m.mapFile(mapping)}, {m.dir + "/root", mapping.Path}, {"", m.dir + "/exe"}} {
		if file, err := untrusted.OpenInode(way.root, way.path, mapping.File.Inode); err == nil {
			defer file.Close()
			return buildid.Read(file)
		}
	}
	return ""
}
