package measure

import (
	"errors"
	"runtime/debug"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/report"
)

// snapGCPercent is high, since nearly all that one dump allocates stays in use until the end.
const snapGCPercent = 800

// Snap takes one dump and prints it, unless the recording itself goes to standard output.
func Snap(config Config, printed *report.Recording) error {
	debug.SetGCPercent(snapGCPercent)
	done := console.Progress("measuring")
	defer done()
	config.answerWarns = printed.Table == "" && config.Output.Path != "-"
	recording, reopen, err := snap(config)
	if err != nil || config.Output.Path == "-" {
		return err
	}
	return printed.Print(recording, reopen, done)
}

// snap returns a recording of one dump, and the command that shows it again.
func snap(config Config) (*model.Recording, string, error) {
	dumpOnce := func(rec *recorder.Recorder) error {
		_, err := rec.Dump(recorder.Request{Detail: config.Recorder.Detail})
		return errors.Join(err, rec.End(model.End{}))
	}
	if config.Output.Path == "" {
		var memory model.Memory
		rec, err := config.begin(&memory)
		if err != nil {
			return nil, "", err
		}
		return &memory.Recording, console.OwnCommand(), dumpOnce(rec)
	}

	r, err := config.beginFile("")
	if err == nil {
		err = errors.Join(dumpOnce(r.Recorder), r.file.Finish())
	}
	if err != nil {
		return nil, "", err
	}
	recording, err := r.file.Recording()
	return recording, r.file.ReopenCommand(), err
}
