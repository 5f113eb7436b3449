package firefox

import (
	"strings"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

// elementsAt is how much of a path each level keeps. Light reaches the tabs, as in
// explicit/window-objects/top(URL).
var elementsAt = map[model.Detail]int{model.Background: 2, model.Light: 3}

// summarize sums the deep parts of explicit by kind, and drops the trees that
// measure it again. The ledger's categories get the same bytes as before.
func summarize(nodes []model.Node, detail model.Detail) []model.Node {
	kept, cuts := elementsAt[detail]
	if !cuts {
		return nodes
	}
	var summary []model.Node
	sums := map[string]int{}
	for _, node := range nodes {
		elements := strings.SplitN(node.Path, "/", kept+1)
		switch {
		case wellknown.FirefoxHeaps.RoleOf(node.Path) != model.RoleLive, len(elements) == 1:
		case node.View:
			continue
		case len(elements) > kept:
			path := strings.Join(elements[:kept], "/") + "/(" + string(node.Kind) + ")"
			if at, ok := sums[path]; ok {
				summary[at].Size = model.Known(summary[at].Size.OrZero() + node.Size.OrZero())
				continue
			}
			sums[path] = len(summary)
			node = model.Node{ID: model.NodeID(path), Path: path, Size: node.Size, Kind: node.Kind,
				PrivateElements: node.PrivateElements & (1<<kept - 1)}
		}
		summary = append(summary, node)
	}
	return summary
}
