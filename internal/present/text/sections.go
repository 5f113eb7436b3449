package text

import (
	"io"
	"slices"
	"strings"
)

func boldLines(text string, style Style) string {
	return style.Bold(strings.TrimSuffix(Wrap("", text), "\n")) + "\n"
}

func dimLines(text string, style Style) string {
	return style.Dim(strings.TrimSuffix(Wrap("", text), "\n")) + "\n"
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
