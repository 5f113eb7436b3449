package cli

import (
	"errors"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/recorder"
)

func snapCommand() *cobra.Command {
	flags := newMeasureFlags()
	var report reportFlags
	command := &cobra.Command{
		Use:     "snap TARGET",
		GroupID: groupMeasure,
		Short:   "Measure running processes once",
		Long:    "Take one dump now, and print it as report does.\n\n" + targetHelp + adbHelp + "\n\n" + tableList(),
		Example: `  memcensus snap 4121
  memcensus snap --name nginx --table processes
  memcensus snap --all --detail light
  memcensus snap 4121 -o before.census`,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := report.check(command); err != nil {
				return err
			}
			// Nearly all that one dump allocates stays in use until the end.
			debug.SetGCPercent(800)
			done := showProgress(func() string { return "measuring" })
			defer done()
			// An answer that is printed at once has the warning itself.
			flags.browserWatch.told = !command.Flags().Changed("table") && !command.Flags().Changed("format")
			recording, reopen, err := snap(flags)
			if err != nil || flags.output.path == "-" {
				return err
			}
			return report.print(recording, reopen, done)
		},
	}
	addTarget(command, &flags.target)
	flags.output.register(command, "also write the dump to `FILE`")
	addDetailFlag(command, &flags.config.Detail, "how much to measure")
	flagsUnder("Report", command, report.register)
	flags.registerProviders(command)
	flags.adb.register(command, suitsAppSnap)
	return command
}

// snap returns a recording of one dump, and the command that shows it again.
func snap(flags *measureFlags) (*model.Recording, string, error) {
	dumpOnce := func(rec *recorder.Recorder) error {
		_, err := rec.Dump(recorder.Request{Detail: flags.config.Detail})
		return errors.Join(err, rec.End(model.End{}))
	}
	if flags.output.path == "" {
		rec, err := flags.newRecorder()
		if err != nil {
			return nil, "", err
		}
		var memory model.Memory
		err = errors.Join(rec.Begin(flags.filter(&memory)), dumpOnce(rec))
		return &memory.Recording, ownCommand(), err
	}

	file, err := flags.beginFile("")
	if err == nil {
		err = errors.Join(dumpOnce(file.Recorder), file.file.finish())
	}
	if err != nil {
		return nil, "", err
	}
	recording, err := file.readBack()
	return recording, file.file.reopenCommand(), err
}
