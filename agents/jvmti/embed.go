// Package jvmti embeds the agent that runs inside a JVM and reports its allocations,
// collections and JNI references. README.md describes its design.
package jvmti

import "embed"

//go:embed prebuilt/*.so
var prebuilt embed.FS

// Library returns the agent for an architecture, named as GOARCH names it, or nil
// if there is none.
func Library(arch string) []byte {
	library, _ := prebuilt.ReadFile("prebuilt/jvmti-" + arch + ".so")
	return library
}
