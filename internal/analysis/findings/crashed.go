package findings

import (
	"fmt"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// findCrashed returns a finding for each renderer whose crash its browser reported. A renderer
// can hold several pages, of which the first is named.
func findCrashed(recording *model.Recording) (found []Finding) {
	named := map[model.ProcessID]bool{}
	for _, event := range recording.Events {
		if event.Kind != model.EventCrash || named[event.Proc] {
			continue
		}
		proc := recording.Proc(event.Proc)
		if proc.Exit != nil && proc.Exit.Signal != 0 && !model.IsPolite(proc.Exit.Signal) {
			continue // findKilled says more
		}
		finding := Finding{Kind: Killed, Proc: proc.ID, Time: event.Time}
		who, size := "a renderer of "+proc.Label(), ""
		if proc.Type == "renderer" {
			who, named[proc.ID] = proc.Label(), true
			if proc.Exit != nil && proc.Exit.Footprint.OrZero() > 0 {
				finding.Bytes, size = proc.Exit.Footprint, ", at "+units.Bytes(proc.Exit.Footprint.OrZero())
			}
		}
		finding.Text = fmt.Sprintf("%s crashed at %s%s, while it showed %s",
			who, units.Time(event.Time), size, event.Name)
		found = append(found, finding)
	}
	return found
}
