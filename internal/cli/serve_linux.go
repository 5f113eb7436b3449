package cli

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/daemon/serveconfig"
	"github.com/memcensus/memcensus/internal/format/settings"
	"github.com/memcensus/memcensus/internal/source/platform/linux"
)

type serveFlags struct {
	command *cobra.Command
	file    string
	// given holds the flags' values, which override those of the file.
	given  serveconfig.Config
	target linux.Selection
	units  []string
	labels labelFlags
	heap   heapProfilerFlags
	check  bool
}

func serveCommand() *cobra.Command {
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
		RunE: func(command *cobra.Command, _ []string) error { return f.serve(command.Context()) },
	}
	f.register(f.command)
	return f.command
}

func (f *serveFlags) register(command *cobra.Command) {
	flags, usual := command.Flags(), serveconfig.Default()
	flags.StringVar(&f.file, "config", "", "read targets and settings from the TOML `FILE`; flags override it")
	flags.BoolVar(&f.check, "check", false, "only check the configuration")
	addTarget(command, &f.target)
	command.Args = func(_ *cobra.Command, args []string) error { return parsePIDs(&f.target, args) }
	flags.StringArrayVar(&f.units, "unit", nil, "the processes of the systemd service `NAME` (may be repeated)")
	addFlag(command, &f.given.GroupBy, fromText[serveconfig.Grouping], flagSpec{
		"group-by", "WHAT", "auto", "what makes a program: unit, container, program, or auto for the first that applies", []string{"auto", "unit", "container", "program"}})
	addArgumentsFlag(command, &f.given.WithArguments, "name programs with their arguments, in metrics, folders and ClickHouse")
	flags.StringVar(&f.given.Listen, "listen", usual.Listen, "answer at `ADDRESS`; beyond the loopback it needs MEMCENSUS_TOKEN")
	flags.StringVar(&f.given.TLSCert, "tls-cert", "", "speak TLS with the certificate in `FILE`")
	flags.StringVar(&f.given.TLSKey, "tls-key", "", "and the key in `FILE`")
	flags.StringVar(&f.given.Dir, "dir", "", "keep recordings in `DIR` (default /var/lib/memcensus for root, else ~/.local/state/memcensus)")
	addFlag(command, &f.given.MaxSize, fromText[settings.Size], flagSpec{name: "max-size", placeholder: "SIZE", initial: "1G", usage: "the disk that recordings may take"})
	f.given.Interval, f.given.Poll = usual.Interval, usual.Poll
	addTimeFlag(command, &f.given.Interval.Duration, "interval", "time between dumps")
	addTimeFlag(command, &f.given.Poll.Duration, "poll", "time between looks at the cheap counters")
	flags.StringVar(&f.given.ClickHouse, "clickhouse", "", "also store dumps, ledgers and stacks at `URL`, as http://HOST:8123/DATABASE")
	flags.StringVar(&f.given.Host, "host", "", "this host's `NAME` there")
	f.labels.register(command, "give all recordings the label `NAME=VALUE` (may be repeated)")
	f.heap.register(command)
}

// serveSettings is a configuration that has been checked.
type serveSettings struct {
	serveconfig.Config
	certificate *tls.Certificate
}

func (f *serveFlags) readSettings() (*serveSettings, error) {
	s := &serveSettings{Config: serveconfig.Default()}
	if f.file != "" {
		file, err := settings.Open(f.file)
		if err == nil {
			s.Config, err = serveconfig.Read(file)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := f.labels.check(); err != nil {
		return nil, err
	}
	f.override(&s.Config)
	if key, problem := s.Check(); key != "" {
		return nil, fmt.Errorf("--%s %s", key, problem)
	}
	if s.TLSCert != "" {
		certificate, err := tls.LoadX509KeyPair(s.TLSCert, s.TLSKey)
		if err != nil {
			return nil, fmt.Errorf("cannot use the certificate %s: %w; give a certificate and its key as PEM files", s.TLSCert, err)
		}
		s.certificate = &certificate
	}
	var err error
	s.Dir, err = stateDir(s.Dir)
	return s, err
}

func (f *serveFlags) override(config *serveconfig.Config) {
	changed, given := f.command.Flags().Changed, &f.given
	for name, set := range map[string]func(){
		"listen":      func() { config.Listen = given.Listen },
		"tls-cert":    func() { config.TLSCert = given.TLSCert },
		"tls-key":     func() { config.TLSKey = given.TLSKey },
		"dir":         func() { config.Dir = given.Dir },
		"max-size":    func() { config.MaxSize = given.MaxSize },
		"interval":    func() { config.Interval = given.Interval },
		"poll":        func() { config.Poll = given.Poll },
		"group-by":    func() { config.GroupBy = given.GroupBy },
		"host":        func() { config.Host = given.Host },
		"clickhouse":  func() { config.ClickHouse = given.ClickHouse },
		argumentsFlag: func() { config.WithArguments = given.WithArguments },
		"all":         func() { config.All = f.target.All },
	} {
		if changed(name) {
			set()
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
	config.Targets = append(config.Targets, slices.DeleteFunc(targets, func(t serveconfig.Target) bool { return t.Name.Regexp == nil && t.Cgroup+t.Unit == "" })...)
}

func stateDir(given string) (string, error) {
	if dir := cmp.Or(given, os.Getenv("STATE_DIRECTORY")); dir != "" { // systemd sets it
		return filepath.Abs(dir)
	}
	if os.Geteuid() == 0 {
		return "/var/lib/memcensus", nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", errors.New("this user has no home for the recordings; give --dir")
	}
	return filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), "memcensus"), nil
}
