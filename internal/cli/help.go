package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/memcensus/memcensus/internal/present/text"
)

const headingAnnotation = "heading"

// flagsUnder lists the flags that are added until end is called under a heading of their own in --help.
func flagsUnder(heading string, command *cobra.Command) (end func()) {
	earlier := map[*pflag.Flag]bool{}
	command.Flags().VisitAll(func(flag *pflag.Flag) { earlier[flag] = true })
	return func() {
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if !earlier[flag] {
				_ = command.Flags().SetAnnotation(flag.Name, headingAnnotation, []string{heading})
			}
		})
	}
}

// useFlagHeadings changes how root and its commands list their flags.
func useFlagHeadings(root *cobra.Command) {
	cobra.AddTemplateFunc("listFlags", listFlags)
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), "Flags.FlagUsages", "Flags | listFlags"))
}

func listFlags(flags *pflag.FlagSet) string {
	headings, lines := []string{""}, map[string]string{}
	var width int
	flags.VisitAll(func(flag *pflag.Flag) {
		if syntax, _ := describeFlag(flag); !flag.Hidden {
			width = max(width, len(syntax))
		}
	})
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		heading := strings.Join(flag.Annotations[headingAnnotation], "")
		if !slices.Contains(headings, heading) {
			headings = append(headings, heading)
		}
		syntax, usage := describeFlag(flag)
		lines[heading] += text.Wrap(syntax+strings.Repeat(" ", width+2-len(syntax)), usage)
	})
	list := lines[""]
	for _, heading := range headings[1:] {
		list += "\n" + heading + ":\n" + lines[heading]
	}
	return list
}

// describeFlag cuts pflag's line in two, and drops its "[=true|false]" from switches.
func describeFlag(flag *pflag.Flag) (syntax, usage string) {
	alone := pflag.NewFlagSet("", pflag.ContinueOnError)
	alone.AddFlag(flag)
	line := strings.Replace(alone.FlagUsages(), "[=true|false]", "", 1)
	indent := len(line) - len(strings.TrimLeft(line, " "))
	syntax, usage, _ = strings.Cut(line[indent:], "  ")
	return line[:indent] + syntax, strings.TrimSpace(usage)
}
