package cli

import (
	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/measure"
	"github.com/memcensus/memcensus/internal/report"
	"github.com/memcensus/memcensus/internal/table"
)

func snapCommand() *cobra.Command {
	config := defaultConfig()
	var printed report.Recording
	command := &cobra.Command{
		Use:     "snap TARGET",
		GroupID: groupMeasure,
		Short:   "Measure running processes once",
		Long: "Take one dump now, and print it as report does.\n\n" + targetHelp + adbHelp + "\n\n" +
			listTables(table.Names()),
		Example: `  memcensus snap 4121
  memcensus snap --name nginx --table processes
  memcensus snap --all --detail light
  memcensus snap 4121 -o before.census`,
		RunE: func(*cobra.Command, []string) error { return measure.Snap(config, &printed) },
	}
	addTarget(command, &config.Target.Selection)
	addOutputFlags(command, &config.Output, "also write the dump to `FILE`")
	addDetailFlag(command, &config.Recorder.Detail, "how much to measure")
	end := flagsUnder("Report", command)
	addReportFlags(command, &printed)
	end()
	addProviderFlags(command, &config)
	addADBFlags(command, &config.Target,
		"output", "force", "detail", "table", "format", "limit", "at", "pid", "anonymize", "anonymize-key", "strip-paths")
	return command
}
