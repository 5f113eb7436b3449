package prose

import (
	"fmt"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// DescribeCost says beforehand what a heap dump may cost its process.
func DescribeCost(who string, most, kept int64) string {
	keeps := "all"
	if units.Bytes(kept) != units.Bytes(most) {
		keeps = "up to " + units.Bytes(kept)
	}
	return fmt.Sprintf("%s pauses for the dump. It may grow by up to %s, and keep %s of that.",
		who, units.Bytes(most), keeps)
}

// DescribeGrowth says what a heap dump or a collection added to its process, if that is notable.
func DescribeGrowth(added, kept model.Amount) string {
	if added.OrZero() < explain.LeastNotableGrowth {
		return ""
	}
	return fmt.Sprintf("The process grew by %s, and kept %s.",
		units.Bytes(added.OrZero()), units.Bytes(kept.OrZero()))
}
