package cli

import (
	"os"
	"os/user"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/analysis/anonymize"
	"github.com/memcensus/memcensus/internal/model"
)

// privacyFlags say what is kept out of a file.
type privacyFlags struct {
	anonymize.Options
}

func (f *privacyFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVar(&f.Anonymize, "anonymize", false, "replace user names, directories, URLs, arguments and private strings")
	flags.StringVar(&f.Key, "anonymize-key", "", "with --anonymize, a `SECRET` that keeps others from testing guesses")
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
	names := []string{os.Getenv("USER"), os.Getenv("SUDO_USER")}
	if current, err := user.Current(); err == nil {
		names = append(names, current.Username)
	}
	for _, name := range names {
		if name != "" && name != "root" {
			options.UserNames = append(options.UserNames, name)
		}
	}
	return filteredSink{sink, anonymize.New(options)}
}

type filteredSink struct {
	model.Sink
	filter *anonymize.Filter
}

func (s filteredSink) Begin(info model.Info) error { return s.Sink.Begin(s.filter.Info(info)) }
func (s filteredSink) Proc(proc model.Proc)        { s.Sink.Proc(s.filter.Proc(proc)) }
func (s filteredSink) Event(event model.Event)     { s.Sink.Event(s.filter.Event(event)) }

func (s filteredSink) Dump(dump *model.Dump, totals model.Totals) {
	s.Sink.Dump(s.filter.Dump(dump), totals)
}
