package prose

import (
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/usage"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// sayAndroidUsage gives the values that Android's own tools show.
func (n *Narrative) sayAndroidUsage() {
	var sum usage.Usage
	for i := range n.Analyzed.Dump.Processes {
		if own, isAndroid := usage.Declared(&n.Analyzed.Dump.Processes[i]); isAndroid {
			for c, part := range own.Parts {
				sum.Parts[c] = sum.Parts[c].Plus(model.Known(part.OrZero())).Or(part)
			}
			sum.TotalPSS, n.hasOwnUsage = model.Known(sum.TotalPSS.OrZero()+own.TotalPSS.OrZero()), true
		}
	}
	if !n.hasOwnUsage {
		return
	}
	var parts []string
	for c, part := range sum.Parts {
		if part.IsKnown() {
			parts = append(parts, wellknown.SummaryNames[c]+" "+units.Bytes(part.OrZero()))
		}
	}
	if sum.TotalPSS.OrZero() == 0 { // an export does not keep it
		n.say("Android counts %s.", strings.Join(parts, ", "))
		return
	}
	n.say("Android counts a total PSS of %s: %s, and %s shared with the system or swapped.",
		units.Bytes(sum.TotalPSS.OrZero()), strings.Join(parts, ", "), units.Bytes(sum.System().OrZero()))
}
