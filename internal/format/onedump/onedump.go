// Package onedump makes a recording of a file that describes a single moment.
package onedump

import (
	"fmt"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
)

// Recording returns a recording of the processes, whose one dump has the content of dump.
func Recording(dump model.Dump, procs ...*model.ProcessInfo) *model.Recording {
	dump.Trigger, dump.Detail, dump.Settled = model.Explicit, model.Detailed, true
	recording := &model.Recording{
		Procs: map[model.ProcessID]*model.ProcessInfo{},
		Dumps: []model.Totals{footprint.Summarize(&dump)},
		End:   &model.End{},
		Load: func(n int) (*model.Dump, error) {
			if n != 0 {
				return nil, fmt.Errorf("there is no dump %d: the file has only dump 0", n)
			}
			loaded := dump // the caller may replace its slices
			return &loaded, nil
		},
	}
	for _, proc := range procs {
		recording.Procs[proc.ID] = proc
	}
	return recording
}
