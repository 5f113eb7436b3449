package pprof

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/google/pprof/profile"
)

var (
	// jemallocTotals matches the line that sums a stack over all threads.
	jemallocTotals = regexp.MustCompile(`^t\*: *(\d+: *\d+ *\[ *\d+: *\d+ *\])$`)
	// goFrame matches the comment with which Go names a frame.
	goFrame = regexp.MustCompile(`^#\s+0x([0-9a-f]+)\s+(.+)\+0x[0-9a-f]+\s+(.+):(\d+)$`)
)

// withNewlines ends every line with "\n", whatever an editor made of it.
func withNewlines(text []byte) []byte {
	if !bytes.Contains(text, []byte("\r")) {
		return text
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
}

// isCutText reports whether data is a text profile without the part that every
// writer puts after the samples.
func isCutText(data []byte) bool {
	has := func(trailer string) bool { return bytes.Contains(data, []byte(trailer)) }
	return textHeader.Match(trimText(data)) &&
		!slices.ContainsFunc([]string{"MAPPED_LIBRARIES:", "--- Memory map: ---", "# runtime.MemStats"}, has)
}

// parseText reads the text profiles of gperftools, jemalloc and Go.
func parseText(text []byte) (*profile.Profile, error) {
	if bytes.HasPrefix(text, []byte("heap_v2/")) {
		text = rewriteJemalloc(text)
	}
	parsed, err := profile.ParseData(text)
	if err != nil {
		return nil, err
	}
	nameGoFrames(parsed, text)
	return parsed, nil
}

// rewriteJemalloc brings a profile into the form of gperftools, which the library
// reads. jemalloc puts a stack's counters below it, and splits them by thread.
func rewriteJemalloc(text []byte) []byte {
	header, body, _ := bytes.Cut(text, []byte("\n"))
	stacks, mappings, _ := bytes.Cut(body, []byte("MAPPED_LIBRARIES:"))
	var out, stack []byte
	for line := range bytes.Lines(stacks) {
		line = bytes.TrimSpace(line)
		totals := jemallocTotals.FindSubmatch(line)
		switch {
		case bytes.HasPrefix(line, []byte("@")):
			stack = line
		case totals != nil && out == nil:
			out = fmt.Appendf(out, "heap profile: %s @ %s\n", totals[1], bytes.TrimSpace(header))
		case totals != nil && stack != nil:
			out, stack = fmt.Appendf(out, "%s %s\n", totals[1], stack), nil
		}
	}
	if out == nil {
		return nil
	}
	return fmt.Appendf(out, "MAPPED_LIBRARIES:%s", mappings)
}

// nameGoFrames takes names from the comments of a Go profile, which the library
// skips. The frames that Go does not name are its allocator's own.
func nameGoFrames(parsed *profile.Profile, text []byte) {
	lines := map[uint64]profile.Line{}
	for line := range bytes.Lines(text) {
		if parts := goFrame.FindSubmatch(bytes.TrimSpace(line)); parts != nil {
			address, _ := strconv.ParseUint(string(parts[1]), 16, 64)
			number, _ := strconv.ParseInt(string(parts[4]), 10, 32)
			function := &profile.Function{Name: string(parts[2]), Filename: string(parts[3])}
			lines[address] = profile.Line{Function: function, Line: number}
		}
	}
	if len(lines) == 0 {
		return
	}
	for _, location := range parsed.Location {
		if line, named := lines[location.Address]; named {
			location.Line = []profile.Line{line}
			parsed.Function = append(parsed.Function, line.Function)
		}
	}
	for _, sample := range parsed.Sample {
		sample.Location = slices.DeleteFunc(sample.Location, func(l *profile.Location) bool { return len(l.Line) == 0 })
	}
}
