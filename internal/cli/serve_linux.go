package cli

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/daemon"
	"github.com/memcensus/memcensus/internal/daemon/serveconfig"
	"github.com/memcensus/memcensus/internal/format/settings"
	"github.com/memcensus/memcensus/internal/source/platform/linux"
)

// serveFlags are the configuration of serve, and the flags that override its file.
type serveFlags struct {
	daemon.Config
	command *cobra.Command
	// given holds the values of the flags that are keys of the file too.
	given         serveconfig.Config
	target        linux.Selection
	units, labels []string
}

func serveCommand(serve func(context.Context, daemon.Config) error) *cobra.Command {
	f := &serveFlags{}
	f.command = &cobra.Command{
		Use:     "serve [TARGET]",
		GroupID: groupMeasure,
		Short:   "Watch a host all the time: recordings, viewer, API and metrics",
		Long: `Watch programs for as long as the host runs, and keep a rolling recording of each.
One port has the viewer, the API and /metrics, behind the token in MEMCENSUS_TOKEN
or else in the file "token" of --dir. Without a target it watches the whole host.
SIGHUP reads the configuration again.

` + targetHelp,
		Example: `  memcensus serve
  memcensus serve --unit nginx --name '^postgres$' --dir /var/lib/memcensus
  memcensus serve --config /etc/memcensus.toml`,
		RunE: func(command *cobra.Command, _ []string) error {
			f.Override, f.PIDs, f.Version = f.override, f.target.PIDs, version()
			return serve(command.Context(), f.Config)
		},
	}
	f.register(f.command)
	return f.command
}

func (f *serveFlags) register(command *cobra.Command) {
	flags, usual := command.Flags(), serveconfig.Default()
	flags.StringVar(&f.File, "config", "", "read targets and settings from the TOML `FILE`; flags override it")
	flags.BoolVar(&f.CheckOnly, "check", false, "only check the configuration")
	addTarget(command, &f.target)
	command.Args = func(_ *cobra.Command, args []string) error { return parsePIDs(&f.target, args) }
	flags.StringArrayVar(&f.units, "unit", nil, "the processes of the systemd service `NAME` (may be repeated)")
	addFlag(command, &f.given.GroupBy, fromText[serveconfig.Grouping], "group-by WHAT=auto",
		"what makes a program: unit, container, program, or auto for the first that applies",
		"auto", "unit", "container", "program")
	flags.BoolVar(&f.given.WithArguments, argumentsFlag, false,
		"name programs with their arguments, in metrics, folders and ClickHouse")
	flags.StringVar(&f.given.Listen, "listen", usual.Listen,
		"answer at `ADDRESS`; beyond the loopback it needs MEMCENSUS_TOKEN")
	flags.StringVar(&f.given.TLSCert, "tls-cert", "", "speak TLS with the certificate in `FILE`")
	flags.StringVar(&f.given.TLSKey, "tls-key", "", "and the key in `FILE`")
	flags.StringVar(&f.given.Dir, "dir", "",
		"keep recordings in `DIR` (default /var/lib/memcensus for root, else ~/.local/state/memcensus)")
	addFlag(command, &f.given.MaxSize, fromText[settings.Size], "max-size SIZE=1G", "the disk that recordings may take")
	f.given.Interval, f.given.Poll = usual.Interval, usual.Poll
	addTimeFlag(command, &f.given.Interval.Duration, "interval", "time between dumps")
	addTimeFlag(command, &f.given.Poll.Duration, "poll", "time between looks at the cheap counters")
	flags.StringVar(&f.given.ClickHouse, "clickhouse", "",
		"also store dumps, ledgers and stacks at `URL`, as http://HOST:8123/DATABASE")
	flags.StringVar(&f.given.Host, "host", "", "this host's `NAME` there")
	addLabelFlag(command, &f.labels, "give all recordings the label `NAME=VALUE` (may be repeated)")
	addProfilerFlags(command, &f.Heap)
}

// override puts the flags that were given in the place of the file's keys, and adds labels and targets.
func (f *serveFlags) override(config *serveconfig.Config) {
	// A flag has the name of its key.
	f.given.All = f.target.All
	for field, given := range reflect.ValueOf(f.given).Fields() {
		if f.command.Flags().Changed(field.Tag.Get("toml")) {
			reflect.ValueOf(config).Elem().FieldByIndex(field.Index).Set(given)
		}
	}
	if config.Labels == nil {
		config.Labels = map[string]string{}
	}
	for _, label := range f.labels {
		name, value, _ := strings.Cut(label, "=")
		config.Labels[name] = value
	}
	targets := []serveconfig.Target{{Name: serveconfig.Pattern{Regexp: f.target.Name}}, {Cgroup: f.target.Cgroup}}
	for _, unit := range f.units {
		targets = append(targets, serveconfig.Target{Unit: unit})
	}
	isEmpty := func(t serveconfig.Target) bool { return t.Name.Regexp == nil && t.Cgroup+t.Unit == "" }
	config.Targets = append(config.Targets, slices.DeleteFunc(targets, isEmpty)...)
}
