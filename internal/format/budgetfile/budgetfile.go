// Package budgetfile reads the file that says how much memory a program may use.
package budgetfile

import (
	"fmt"

	"github.com/memcensus/memcensus/internal/analysis/budget"
	"github.com/memcensus/memcensus/internal/format/settings"
)

// Read decodes and checks a budget file.
func Read(file *settings.File) (budget.Set, error) {
	var set budget.Set
	if err := file.Decode(&set); err != nil {
		return budget.Set{}, err
	}
	for i, part := range set.Parts {
		if !part.Any() {
			return budget.Set{}, file.Errorf(file.LineOf("budget", i),
				"this budget sets no limit; add max-peak, max-growth or tolerance")
		}
	}
	if !set.Any() && !set.NoLeaks && len(set.Parts) == 0 {
		return budget.Set{}, fmt.Errorf(`%s sets no budget; add a line such as max-peak = "500M"`, file.Name)
	}
	return set, nil
}
