// Package node embeds the agent: the script that runs inside a profiled Node
// process. docs/node.md describes what it does there.
package node

import _ "embed" // for the script

//go:embed agent.cjs
var agent string

// Job is a CommonJS module that exports run.
//
//go:embed job.cjs
var Job string

// Script is a CommonJS module. Preloaded, it starts by itself; it also exports start, and Job's run.
var Script = agent + "(() => {\n" + Job + "})();\n"
