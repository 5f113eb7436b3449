// Package malloc embeds the shim: the library that runs inside a profiled
// process and reports its allocations. README.md describes its design.
package malloc

import _ "embed" // for the prebuilt library

//go:embed prebuilt/malloc-amd64.so
var amd64 []byte

//go:embed prebuilt/malloc-amd64-musl.so
var amd64Musl []byte

//go:embed prebuilt/malloc-arm64.so
var arm64 []byte

//go:embed prebuilt/malloc-arm64-musl.so
var arm64Musl []byte

// Library returns the shim for an architecture, named as GOARCH names it, or
// nil if there is none. Callers must not modify the result.
func Library(arch string) []byte {
	switch arch {
	case "amd64":
		return amd64
	case "arm64":
		return arm64
	}
	return nil
}

// LibraryForMusl is like Library, for loading into a running process that uses musl.
func LibraryForMusl(arch string) []byte {
	switch arch {
	case "amd64":
		return amd64Musl
	case "arm64":
		return arm64Musl
	}
	return nil
}
