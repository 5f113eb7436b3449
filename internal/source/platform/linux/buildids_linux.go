package linux

import (
	"fmt"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/symbol/buildid"
	"github.com/memcensus/memcensus/internal/target/live"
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

// readBuildID returns "" for a file that is out of reach.
func (m *member) readBuildID(mapping *model.Mapping) string {
	file, err := live.OpenMapped(m.tid, mapping)
	if err != nil {
		return ""
	}
	defer file.Close()
	return buildid.Read(file)
}
