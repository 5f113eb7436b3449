package model

import "slices"

// IsChromiums reports whether nodes hold Chromium's account of a process.
func IsChromiums(nodes []Node) bool {
	return slices.ContainsFunc(nodes, func(n Node) bool { return Under(n.Path, "partition_alloc") || Under(n.Path, "malloc/partitions") })
}
