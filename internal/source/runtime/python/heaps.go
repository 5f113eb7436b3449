package python

import "github.com/memcensus/memcensus/internal/format/wellknown"

// collectorPath is the node with the counters of the cycle collector.
const collectorPath = wellknown.Python + "/gc"
