package budget

import (
	"fmt"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// measure returns a series for each part. Its patterns are matched with the names in original.
func (j *judge) measure(original, recording *model.Recording, parts []Part, w window) ([]*series, error) {
	all := make([]*series, len(parts))
	var meters []*meter
	for i, part := range parts {
		if part.Process.Text == "" && part.Path.Text == "" && !part.Each {
			all[i] = footprintSeries(recording)
			all[i].addPartialDumps(recording)
			all[i].doubtLowEnd(recording, w, nil)
		} else {
			meters = append(meters, newMeter(part, original, recording, w))
		}
	}
	if err := readDumps(recording, meters); err != nil {
		return nil, err
	}
	for i := range all {
		if all[i] == nil {
			all[i], meters = meters[0].finish(), meters[1:]
		}
		s := all[i]
		s.suspect(unbounded, damage(recording))
		if kept := recording.Info.KeptFrom; kept > 0 {
			s.suspect(unbounded, fmt.Sprintf("the first %s of the recording was not kept", units.Time(kept)))
		}
	}
	return all, nil
}
