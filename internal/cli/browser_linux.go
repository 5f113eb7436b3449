package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/coordinator"
	"github.com/memcensus/memcensus/internal/source"
)

// browserSources are the sources that --browser turns on, one for each family of browsers.
var browserSources = []func(source.Host) (source.Source, error){}

// browserFlags are --browser and its settings.
type browserFlags struct{ on bool }

func (f *browserFlags) register(command *cobra.Command, config *coordinator.Config) {
	command.Flags().BoolVar(&f.on, "browser", false, "ask Chromium, Electron or Firefox what its allocators hold")
	addTimeFlag(command, &config.SurveyTimeout, "browser-timeout", "how long a browser may take to answer")
}

// sources returns what the flags add to a recorder's sources.
func (f *browserFlags) sources(timeout time.Duration) []func(source.Host) (source.Source, error) {
	if !f.on {
		return nil
	}
	return append([]func(source.Host) (source.Source, error){firefoxSource(timeout)}, browserSources...)
}
