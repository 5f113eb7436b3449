package files

import (
	"cmp"
	"os"
	"os/user"

	"github.com/memcensus/memcensus/internal/analysis/anonymize"
	"github.com/memcensus/memcensus/internal/model"
)

// KeyVariable may hold the key for anonymizing, which keeps that out of the list of processes.
const KeyVariable = "MEMCENSUS_ANONYMIZE_KEY"

// Filter returns a sink that passes on only what the options allow, and hides the name of our own user.
func Filter(sink model.Sink, options anonymize.Options) model.Sink {
	if !options.Anonymize && !options.StripPaths {
		return sink
	}
	options.Key = cmp.Or(options.Key, os.Getenv(KeyVariable))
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
