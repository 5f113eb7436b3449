// Package node explains the memory of Node processes. Factory's source looks from outside, and
// enters a process only for a capture. ProfilerFactory's, which --heap turns on, has an agent in
// each. docs/node.md is the manual.
package node

import "github.com/memcensus/memcensus/internal/model"

const sourceName = "node"

func problem(text string) model.Problem { return model.Problem{Source: sourceName, Text: text} }
