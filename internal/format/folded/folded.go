// Package folded writes heap profiles as folded stacks, the input of
// flamegraph.pl, inferno and speedscope.
package folded

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/memcensus/memcensus/internal/model"
)

const unknownName = "(unknown)"

// Write writes a line "process;outermost;…;innermost value" for each stack, sorted
// by its text. Samples with the same text are added up, also across threads and
// across processes of one name. Lines whose value is 0 are left out.
func Write(w io.Writer, profiles []model.ProcessProfile, value func(*model.Sample) int64) error {
	totals := map[string]int64{}
	for _, profile := range profiles {
		var process string
		if profile.Proc != nil {
			process = profile.Proc.Name
		}
		for i := range profile.Samples {
			sample := &profile.Samples[i]
			if amount := value(sample); amount != 0 {
				totals[fold(process, sample.Stack.Names())] += amount
			}
		}
	}
	out := bufio.NewWriter(w)
	for _, stack := range slices.Sorted(maps.Keys(totals)) {
		if totals[stack] != 0 {
			fmt.Fprintf(out, "%s %d\n", stack, totals[stack])
		}
	}
	if err := out.Flush(); err != nil {
		return fmt.Errorf("write folded stacks: %w", err)
	}
	return nil
}

func fold(process string, frames []string) string {
	var line strings.Builder
	// Readers take a line that starts with # for a comment.
	process = escape(process)
	if process[0] == '#' {
		process = "_" + process[1:]
	}
	line.WriteString(process)
	for _, name := range frames {
		line.WriteString(";" + escape(name))
	}
	return line.String()
}

// escape makes a name safe between semicolons. The format has no quoting, so the
// offending characters are replaced.
func escape(name string) string {
	name = strings.TrimSpace(strings.Map(func(r rune) rune {
		switch {
		case r == ';':
			return ':'
		case !unicode.IsPrint(r):
			return '?'
		}
		return r
	}, name))
	if name == "" {
		return unknownName
	}
	// A number at the end would pass for the first value of a differential line.
	if space := strings.LastIndexByte(name, ' '); space >= 0 && strings.Trim(name[space+1:], "0123456789.") == "" {
		return name[:space] + "_" + name[space+1:]
	}
	return name
}
