// Package node explains the memory of Node processes. Source looks from outside,
// and enters one only for a capture. Profiler, which --heap turns on, has an agent
// in each. docs/node.md is the manual.
package node

import "github.com/memcensus/memcensus/internal/model"

const sourceName = "node"

func problem(text string) model.Problem { return model.Problem{Source: sourceName, Text: text} }
