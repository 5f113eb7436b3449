package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// explainMistake rewords an error in a command's arguments, and adds advice on how to correct it.
func explainMistake(command *cobra.Command, args []string, err error) error {
	seeHelp := fmt.Sprintf("see `%s --help`", command.CommandPath())
	invalid, ok := errors.AsType[*pflag.InvalidValueError](err)
	if ok && strings.Contains(invalid.Unwrap().Error(), fmt.Sprintf("%q", invalid.GetValue())) {
		if value := invalid.GetValue(); command.Name() == "export" && (value == "json" || value == "csv") {
			seeHelp = "tables come from `memcensus report FILE --table NAME --format " + value + "`"
		}
		return fmt.Errorf("--%s: %w; %s", invalid.GetFlag().Name, invalid.Unwrap(), seeHelp)
	}
	message := strings.Join(strings.Fields(err.Error()), " ")
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		if hint := hintForFlag(command, unknown.GetSpecifiedName()); hint != "" {
			return fmt.Errorf("%s; %s", message, hint)
		}
	} else if !command.HasParent() && len(args) > 0 {
		if info, err := os.Stat(args[0]); err == nil && info.Mode().IsRegular() {
			return fmt.Errorf("%s is a file, not a command; read it with `memcensus report %[1]s`, "+
				"or run it with `memcensus run -- %[1]s`", args[0])
		} else if args[0] == "version" {
			return fmt.Errorf("%s; use --version", message)
		}
	}
	return fmt.Errorf("%s; %s", message, seeHelp)
}

// hintForFlag returns advice on an unknown flag that another command, another tool or an earlier release has.
func hintForFlag(command *cobra.Command, name string) string {
	if slices.Contains([]string{"json", "csv"}, name) && command.Flags().Lookup("format") != nil {
		return "use --format " + name
	}
	if name == "every-dump" && command.Flags().Lookup("budget") != nil {
		return "leave it out, since every dump now counts"
	}
	if command.Parent() != command.Root() {
		return ""
	}
	var owners []string
	for _, other := range command.Root().Commands() {
		if flag := other.Flags().Lookup(name); flag != nil && !flag.Hidden && !other.Hidden {
			owners = append(owners, other.Name())
		}
	}
	if len(owners) == 0 {
		return ""
	}
	return "it goes with " + alternatives(owners)
}

// oneFile accepts exactly one argument.
func oneFile(_ *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return errors.New("give one file, or - for standard input")
	case len(args) > 1:
		return fmt.Errorf("give one file, not %q and %q; put a value with a space in quotes", args[0], args[1])
	}
	return nil
}

// oneOrTwo returns a check that accepts one or two arguments. message has a verb for the number that it got.
func oneOrTwo(message string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 && len(args) != 2 {
			return fmt.Errorf(message, len(args))
		}
		return nil
	}
}
