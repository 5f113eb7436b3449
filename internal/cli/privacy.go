package cli

import (
	"cmp"
	"os"
	"os/user"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/analysis/anonymize"
	"github.com/memcensus/memcensus/internal/model"
)

// anonymizeKeyVariable keeps the key out of the list of processes.
const anonymizeKeyVariable = "MEMCENSUS_ANONYMIZE_KEY"

// privacyFlags say what is kept out of a file.
type privacyFlags struct {
	anonymize.Options
}

func (f *privacyFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVar(&f.Anonymize, "anonymize", false, "replace user names, directories, URLs, arguments and private strings")
	flags.StringVar(&f.Key, "anonymize-key", "", "with --anonymize, a `SECRET` against guesses; safer in "+anonymizeKeyVariable)
	flags.BoolVar(&f.StripPaths, "strip-paths", false, "keep only the base names of files")
}

func (f *privacyFlags) check() error {
	if f.Key != "" && !f.Anonymize {
		return usageError("--anonymize-key does nothing alone; add --anonymize")
	}
	return nil
}

// filter returns a sink that passes on only what the flags allow.
func (f *privacyFlags) filter(sink model.Sink) model.Sink {
	if !f.Anonymize && !f.StripPaths {
		return sink
	}
	options := f.Options
	options.Key = cmp.Or(options.Key, os.Getenv(anonymizeKeyVariable))
	names := []string{os.Getenv("USER"), os.Getenv("SUDO_USER")}
	if current, err := user.Current(); err == nil {
		names = append(names, current.Username)
	}
	for _, name := range names {
		if name != "" && name != "root" {
			options.UserNames = append(options.UserNames, name)
		}
	}
	return model.Rewrite(sink, anonymize.New(options))
}

// addArgumentsFlag adds the one flag that lets arguments into what is made for others.
func addArgumentsFlag(command *cobra.Command, value *bool, usage string) {
	command.Flags().BoolVar(value, argumentsFlag, false, usage)
}

const argumentsFlag = "with-arguments"
