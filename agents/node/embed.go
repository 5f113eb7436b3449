// Package node embeds the agent: the script that runs inside a profiled Node
// process. docs/node.md describes what it does there.
package node

import _ "embed" // for the script

// Script is a CommonJS module. Preloaded, it starts by itself; it also exports start.
//
//go:embed agent.cjs
var Script string
