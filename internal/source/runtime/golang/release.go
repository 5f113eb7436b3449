package golang

import (
	"fmt"
	"regexp"
	"strconv"
)

// The minor versions of Go whose layouts are known. docs/go.md says how to add one.
const (
	oldestRelease = 19
	newestRelease = 27
)

// release holds what differs between the versions of the runtime.
type release struct {
	version string
	// pageAllocator is the offset of mheap.pages.
	pageAllocator uint64
	// byteCounters is the number of fields of heapStatsDelta before tinyAllocCount.
	byteCounters int
	// functionData is the index of the word moduledata.gofunc.
	functionData int
	// countWords is the size of a memRecordCycle.
	countWords int
}

// A development build has "devel" or a commit in its version, and may have any layout.
var releasedVersion = regexp.MustCompile(`^go1\.(\d+)(\.\d+|rc\d+)?([ +]|-X:|$)`)

func releaseOf(version string) (release, error) {
	var minor int
	if match := releasedVersion.FindStringSubmatch(version); match != nil {
		minor, _ = strconv.Atoi(match[1])
	}
	if minor < oldestRelease || minor > newestRelease {
		return release{}, fmt.Errorf("it was built with %s, and this memcensus knows Go 1.%d to 1.%d; "+
			"the SDK works with any later release",
			version, oldestRelease, newestRelease)
	}
	r := release{version: version, pageAllocator: 8, byteCounters: 5, functionData: 43, countWords: 2}
	if minor < 27 {
		r.functionData, r.countWords = 40, 4
	}
	if minor < 25 {
		r.byteCounters = 6
	}
	if minor < 20 {
		r.pageAllocator, r.functionData = 16, 38
	}
	return r, nil
}
