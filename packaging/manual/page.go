package main

import (
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// overview holds the sections of memcensus(1) that no command's help has.
//
//go:embed overview.roff
var overview string

type edition struct{ version, date string }

// page is roff. cobra/doc is not used, because it drops the flags' placeholders
// and runs the help's lists together.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

func manPage(command *cobra.Command, edition edition) string {
	var p page
	p.line(`.TH %s 1 %s "%s" "memcensus manual"`, strings.ToUpper(pageName(command)), edition.date, edition.version)
	p.line(".nr HY 0\n.nh\n.ad l") // no hyphens, since a broken path or flag cannot be copied
	p.line(".SH NAME\n%s \\- %s", escape(pageName(command)), escape(strings.ToLower(command.Short[:1])+command.Short[1:]))
	p.synopsis(command)
	p.description(command)
	p.commands(command)
	p.options(command)
	if command.Example != "" {
		p.line(".SH EXAMPLES")
		p.verbatim(command.Example)
	}
	if command.HasParent() {
		p.line(".SH SEE ALSO")
		if parent := command.Parent(); parent.HasParent() {
			p.line(".BR %s (1),", escape(pageName(parent)))
		}
		p.line(".BR memcensus (1),\nwhich has the exit statuses and the forms of sizes and times.")
		p.line("The full manual is in\n.IR /usr/share/doc/memcensus .")
	} else {
		p.WriteString(overview)
	}
	return p.String()
}

func pageName(command *cobra.Command) string {
	return strings.ReplaceAll(command.CommandPath(), " ", "-")
}

func subcommands(command *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(command.Commands()), func(sub *cobra.Command) bool { return !sub.IsAvailableCommand() })
}

var placeholder = regexp.MustCompile(`\b[A-Z][A-Z_]+\b`)

func (p *page) synopsis(command *cobra.Command) {
	var forms []string
	if command.Runnable() {
		forms = append(forms, strings.TrimPrefix(command.UseLine(), command.CommandPath()))
	}
	if command.HasAvailableSubCommands() {
		forms = append(forms, " COMMAND [flags]")
	}
	for i, form := range forms {
		forms[i] = `\fB` + escape(command.CommandPath()) + `\fR` + placeholder.ReplaceAllString(escape(form), `\fI$0\fR`)
	}
	p.line(".SH SYNOPSIS\n%s", strings.Join(forms, "\n.br\n"))
}

func (p *page) description(command *cobra.Command) {
	p.line(".SH DESCRIPTION")
	if command.Long == "" {
		p.line("%s.", escape(command.Short))
		return
	}
	for i, paragraph := range strings.Split(command.Long, "\n\n") {
		if i > 0 {
			p.line(".PP")
		}
		if strings.HasPrefix(paragraph, "  ") {
			p.verbatim(paragraph)
		} else {
			p.line("%s", escape(strings.Join(strings.Fields(paragraph), " ")))
		}
	}
}

func (p *page) verbatim(text string) {
	p.line(".EX")
	for line := range strings.SplitSeq(text, "\n") {
		p.line("%s", escape(strings.TrimPrefix(line, "  ")))
	}
	p.line(".EE")
}

func (p *page) commands(command *cobra.Command) {
	group := ""
	for i, sub := range subcommands(command) {
		if i == 0 {
			p.line(".SH COMMANDS")
		}
		if sub.GroupID != group {
			group = sub.GroupID
			at := slices.IndexFunc(command.Groups(), func(g *cobra.Group) bool { return g.ID == group })
			if at >= 0 {
				p.line(".SS %s", strings.TrimSuffix(command.Groups()[at].Title, ":"))
			}
		}
		p.line(".TP\n.BR %s (1)\n%s", escape(pageName(sub)), escape(sub.Short))
	}
}

func (p *page) options(command *cobra.Command) {
	command.InitDefaultHelpFlag()
	p.line(".SH OPTIONS")
	command.LocalFlags().VisitAll(p.option)
	command.InheritedFlags().VisitAll(p.option)
}

func (p *page) option(flag *pflag.Flag) {
	if flag.Hidden {
		return
	}
	value, usage := pflag.UnquoteUsage(flag)
	head := `\fB` + escape("--"+flag.Name) + `\fR`
	if flag.Shorthand != "" {
		head = `\fB\-` + flag.Shorthand + `\fR, ` + head
	}
	if flag.NoOptDefVal == "" {
		head += ` \fI` + escape(value) + `\fR`
	}
	if !slices.Contains([]string{"", "false", "[]"}, flag.DefValue) {
		usage += " (default " + flag.DefValue + ")"
	}
	p.line(".TP\n%s\n%s", head, escape(usage))
}

// What is copied from a page must work in a shell, so dashes and quotes stay ASCII.
var escapes = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "^", `\(ha`, "~", `\(ti`)

func escape(text string) string {
	text = escapes.Replace(text)
	if strings.HasPrefix(text, ".") {
		return `\&` + text
	}
	return text
}
