package prose

import (
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/usage"
	"github.com/memcensus/memcensus/internal/units"
)

// sayDeclaredUsage gives the values that the platform's own tools show.
func (n *Narrative) sayDeclaredUsage() {
	var sum usage.Usage
	for i := range n.Analyzed.Dump.Processes {
		if own, isDeclared := usage.Declared(&n.Analyzed.Dump.Processes[i]); isDeclared {
			for c, part := range own.Parts {
				if part.IsKnown() {
					sum.Parts[c].Add(part.OrZero())
				}
			}
			sum.Platform, n.hasOwnUsage = own.Platform, true
			sum.TotalPSS.Add(own.TotalPSS.OrZero())
		}
	}
	if !n.hasOwnUsage {
		return
	}
	var parts []string
	for c, part := range sum.Parts {
		if part.IsKnown() {
			parts = append(parts, usage.Columns[c]+" "+units.Bytes(part.OrZero()))
		}
	}
	if sum.TotalPSS.OrZero() == 0 { // an export does not keep it
		n.say("%s counts %s.", sum.Platform, strings.Join(parts, ", "))
		return
	}
	n.say("%s counts a total PSS of %s: %s, and %s shared with the system or swapped.", sum.Platform,
		units.Bytes(sum.TotalPSS.OrZero()), strings.Join(parts, ", "), units.Bytes(sum.System().OrZero()))
}
