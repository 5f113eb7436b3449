package text

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/units"
)

// painted wraps a text, and gives all its lines one style.
func painted(text string, paint func(string) string) string {
	return paint(strings.TrimSuffix(Wrap("", text), "\n")) + "\n"
}

// describeChange says how the size of something has changed. fell is the verb for a decrease.
func describeChange(subject, fell string, before, after int64) string {
	verb := "grew"
	if after == before {
		return subject + " stayed at " + units.Bytes(after)
	} else if after < before {
		verb = fell
	}
	return fmt.Sprintf("%s %s by %s, from %s to %s",
		subject, verb, units.Bytes(max(after-before, before-after)), units.Bytes(before), units.Bytes(after))
}

// writeSections puts an empty line between the sections that are not empty.
func writeSections(w io.Writer, sections []string) error {
	_, err := io.WriteString(w, strings.Join(slices.DeleteFunc(sections, func(s string) bool { return s == "" }), "\n"))
	return err
}

// tableFlag returns the flag that shows a table, or nothing if there is none.
func tableFlag(name string) string {
	if name == "" {
		return ""
	}
	return "--table " + name
}

// footer ends a report with its warnings, and the next command: reopen with the flags in next.
func footer(warnings []string, style Style, reopen, next string) string {
	var out strings.Builder
	for _, warning := range warnings {
		out.WriteString(Labelled("warning:", style.Warning, warning))
	}
	if reopen != "" && next != "" {
		out.WriteString(style.Dim("next:") + " " + Safe(reopen) + " " + next + "\n")
	}
	return out.String()
}
