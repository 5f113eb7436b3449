package table

import (
	"fmt"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// leastNotableGrowth is what a request must add to a process to be spoken of.
const leastNotableGrowth = 1 << 20

// DescribeCost says beforehand what a heap dump may cost its process.
func DescribeCost(who string, most, kept int64) string {
	keeps := "all"
	if units.Bytes(kept) != units.Bytes(most) {
		keeps = "up to " + units.Bytes(kept)
	}
	return fmt.Sprintf("%s pauses for the dump. It may grow by up to %s, and keep %s of that.", who, units.Bytes(most), keeps)
}

// DescribeGrowth says what a heap dump or a collection added to its process, if that is notable.
func DescribeGrowth(added, kept model.Amount) string {
	if added.OrZero() < leastNotableGrowth {
		return ""
	}
	return fmt.Sprintf("The process grew by %s, and kept %s.", units.Bytes(added.OrZero()), units.Bytes(kept.OrZero()))
}

// DescribeRequests returns a clause on what our requests added to a recording's processes, if that is notable.
func DescribeRequests(recording *model.Recording) string {
	var largest model.Event
	count := 0
	for _, event := range recording.Events {
		if event.Added.OrZero() >= leastNotableGrowth {
			count++
		}
		if event.Added.OrZero() > largest.Added.OrZero() {
			largest = event
		}
	}
	if count == 0 {
		return ""
	}
	what := "request"
	if largest.Kind == model.EventHeapDump {
		what = "heap dump"
	}
	text := fmt.Sprintf("the %s that memcensus made at %s added %s to %s", what, units.Time(largest.Time),
		units.Bytes(largest.Added.OrZero()), recording.Proc(largest.Proc).Label())
	if kept, known := largest.Kept.Get(); known {
		text += ", which kept " + units.Bytes(kept)
	}
	if count > 1 {
		text += fmt.Sprintf("; --table events has %s", units.Plural(count-1, "smaller one"))
	}
	return text
}
