package cli

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/analysis/budget"
	"github.com/memcensus/memcensus/internal/daemon"
	"github.com/memcensus/memcensus/internal/daemon/serveconfig"
	"github.com/memcensus/memcensus/internal/measure"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/source"
)

// execute runs a command with the words of a line.
func execute(command *cobra.Command, line string) error {
	command.SilenceErrors, command.SilenceUsage = true, true
	command.SetArgs(strings.Fields(line))
	return command.Execute()
}

func recordConfig(line string) (config measure.Config, err error) {
	err = execute(recordCommand(func(_ context.Context, c measure.Config) error {
		config = c
		return nil
	}), line)
	return config, err
}

func TestRecordsFlagsBecomeItsConfiguration(t *testing.T) {
	c, err := recordConfig("7,8 -o /data/a.census --interval 250ms --max-cost 10% --dump-above 1G --heap-dump --anonymize")
	if r := c.Recorder; err != nil || !slices.Equal(c.Target.PIDs, []int{7, 8}) || c.Output.Path != "/data/a.census" ||
		r.DumpInterval != 250*time.Millisecond || r.CPUShare != 0.1 || r.HeapDumpDir != "/data" ||
		!c.Privacy.Anonymize {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestWithoutFlagsTheRecorderHasItsDefaults(t *testing.T) {
	want := recorder.DefaultConfig()
	want.Info.Version = version()
	if c, err := recordConfig("7"); !reflect.DeepEqual(c.Recorder, want) {
		t.Errorf("got %+v (%v), want %+v", c.Recorder, err, want)
	}
}

func TestAnyProfilerSettingTurnsTheProfilersOn(t *testing.T) {
	for line, want := range map[string]*source.HeapOptions{
		"--debug-dir .":     nil,
		"--heap":            {}, // each profiler has its own default interval
		"--heap-interval 0": {Interval: model.Known(0)},
		"--heap-paused":     {Paused: true},
		"--heap-buffer 1M":  {BufferSize: 1 << 20},
	} {
		if c, err := recordConfig("7 " + line); err != nil || !reflect.DeepEqual(c.Recorder.Options.Heap, want) {
			t.Errorf("%s gives %+v, %v", line, c.Recorder.Options.Heap, err)
		}
	}
}

func TestFlagsThatContradictEachOtherStartNoWork(t *testing.T) {
	for line, phrase := range map[string]string{
		"7 --all":                    "one target",
		"7 --heap-dump":              "needs --dump-above",
		"7 --ignore-headroom":        "needs --heap-dump",
		"7 --keep 1m -o -":           "cannot go to a pipe",
		"7 --anonymize-key k":        "add --anonymize",
		"7 --debug-dir absent":       "not a directory",
		"--adb a.b --poll 1s":        "does not apply",
		"--adb a.b --dump-above 5%":  "no memory limit",
		"--adb a.b --heap-buffer 3M": "a power of two",
		"--adb a.b --heap-dump -o -": "beside the recording",
	} {
		if c, err := recordConfig(line); err == nil || !strings.Contains(err.Error(), phrase) ||
			c.Recorder.DumpInterval != 0 {
			t.Errorf("%s gives %v", line, err)
		}
	}
}

func TestRunPassesOnTheCommandAndItsStatusComesFirst(t *testing.T) {
	for result, want := range map[measure.RunResult]int{
		{Outcome: budget.Holds}: 0, {Outcome: budget.Broken}: 3, {Outcome: budget.Undecided}: 125,
		{Code: 7, Outcome: budget.Broken}: 7,
	} {
		err := execute(runCommand(func(c measure.RunConfig) (measure.RunResult, error) {
			if !slices.Equal(c.Command.Args, []string{"make", "-q"}) || c.Quiet || c.Viewer.Port != 80 ||
				c.Budgets.Check.MaxPeak.OrZero() != 2<<30 {
				t.Errorf("got %+v", c)
			}
			return result, nil
		}), "--view --port 80 --max-peak 2G make -q")
		if exit, ok := errors.AsType[exitError](err); !ok || exit.code != want {
			t.Errorf("%+v gives %#v, want code %d", result, err, want)
		}
	}
}

func TestOnlyTheFlagsThatWereGivenOverrideServesFile(t *testing.T) {
	file := serveconfig.Default()
	file.Listen, file.Host, file.Labels = "127.0.0.1:1", "file", map[string]string{"zone": "a", "version": "1"}
	err := execute(serveCommand(func(_ context.Context, c daemon.Config) error {
		c.Override(&file)
		return nil
	}), "--host flag --label version=2 --unit shop")
	if err != nil || file.Listen != "127.0.0.1:1" || file.Host != "flag" || len(file.Targets) != 1 ||
		file.Targets[0].Unit != "shop" || !slices.Equal(file.LabelsOf(""), []string{"version=2", "zone=a"}) {
		t.Errorf("got %+v, %v", file, err)
	}
}

func TestEachSettingOfServeHasAFlagThatOverridesIt(t *testing.T) {
	var file serveconfig.Config
	err := execute(serveCommand(func(_ context.Context, c daemon.Config) error {
		c.Override(&file)
		return nil
	}), "--listen :1 --tls-cert c --tls-key k --dir d --clickhouse u --host h --label a=b --max-size 2G "+
		"--interval 3s --poll 2s --all --group-by unit --with-arguments --unit shop")
	for field, value := range reflect.ValueOf(file).Fields() {
		if err != nil || value.IsZero() {
			t.Errorf("no flag has set %s: %v", field.Name, err)
		}
	}
}

func TestPagesFlagsBecomeItsConfiguration(t *testing.T) {
	var c measure.PageConfig
	err := execute(pageCommand(func(_ context.Context, config measure.PageConfig) error {
		c = config
		return nil
	}), "localhost:3000 --method isolate --eval go() --format json -- --incognito")
	if err != nil || c.URL != "http://localhost:3000" || c.Table != "contexts" || c.Options.UseAPI ||
		c.Options.MaxSnapshot != 0 ||
		!slices.Equal(slices.Concat(c.Scripts, c.Launch.Switches), []string{"go()", "--incognito"}) {
		t.Errorf("got %+v, %v", c, err)
	}
}
