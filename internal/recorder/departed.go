package recorder

import "github.com/memcensus/memcensus/internal/model"

// departedKept is how many profiled programs are remembered at least.
const departedKept = 1 << 15

// departedIDs outlasts the process table, because a profiler may hand over a heap's peak long
// after the processes of that peak have ended. Its zero value is ready for use.
type departedIDs struct {
	recent, older map[model.Image]model.ProcessID
}

func (d *departedIDs) note(image model.Image, id model.ProcessID) {
	if d.recent == nil || len(d.recent) == departedKept {
		d.recent, d.older = map[model.Image]model.ProcessID{}, d.recent
	}
	d.recent[image] = id
}

func (d *departedIDs) find(image model.Image) (model.ProcessID, bool) {
	if id, found := d.recent[image]; found {
		return id, true
	}
	id, found := d.older[image]
	return id, found
}
