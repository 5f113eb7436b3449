package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/analysis/program"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/store/clickhouse"
	"github.com/memcensus/memcensus/internal/units"
)

const (
	clickhouseFormat   = "clickhouse"
	clickhouseVariable = "MEMCENSUS_CLICKHOUSE"
)

// newClickHouse takes the URL as plain text, since a flag that fails to parse is
// repeated in the error, password and all.
func newClickHouse(url string) (*clickhouse.Client, error) {
	client := &clickhouse.Client{User: os.Getenv(clickhouse.UserVariable), Password: os.Getenv(clickhouse.PasswordVariable)}
	if err := client.UnmarshalText([]byte(url)); err != nil {
		return nil, exitError{codeUsage, err}
	}
	return client, nil
}

// labelFlags is the value of --label.
type labelFlags []string

func (l *labelFlags) register(command *cobra.Command, usage string) {
	command.Flags().StringArrayVar((*[]string)(l), "label", nil, usage)
}

func (l labelFlags) check() error {
	for _, label := range l {
		if strings.Index(label, "=") < 1 {
			return usageError("%q is no label; write it as version=1.2", label)
		}
	}
	return nil
}

// storeFlags are those of `export --to clickhouse`.
type storeFlags struct {
	host, program string
	labels        labelFlags
}

func (f *storeFlags) register(command *cobra.Command) {
	command.Flags().StringVar(&f.host, "host", "", "for ClickHouse, store it under this host's `NAME` in place of its own")
	command.Flags().StringVar(&f.program, "program", "", "and under this program's `NAME`")
	f.labels.register(command, "and with the label `NAME=VALUE` (may be repeated)")
}

func (f *exportFlags) exportClickHouse(ctx context.Context, path string) error {
	client, err := newClickHouse(f.output.path)
	if err = cmp.Or(err, f.store.labels.check()); err != nil {
		return err
	}
	if f.privacy.Anonymize || f.privacy.StripPaths {
		return usageError("filter the recording first with --to census, then export that to clickhouse")
	}
	return withRecording(path, f.dirs, func(recording *model.Recording, ready func()) error {
		info := &recording.Info
		host, id := cmp.Or(f.store.host, info.Host), cmp.Or(f.store.program, programOf(recording))
		name := cmp.Or(f.store.program, f.label(recording))
		switch {
		case info.Start.IsZero():
			return errors.New(path + " does not say when it was made, so it has no place on a fleet's timeline")
		case host == "" || name == "":
			return usageError("%s does not name its host and its program; add --host NAME and --program NAME", path)
		}
		for _, label := range f.store.labels {
			name := label[:strings.Index(label, "=")+1]
			info.Labels = append(slices.DeleteFunc(info.Labels, func(old string) bool { return strings.HasPrefix(old, name) }), label)
		}
		slices.Sort(info.Labels)
		sender, err := clickhouse.NewSender(ctx, client, host, info.Start)
		if err == nil {
			err = sender.Add(ctx, id, name, recording)
		}
		if err == nil {
			err = sender.Flush(ctx)
		}
		ready()
		if err != nil {
			return fmt.Errorf("%w (run this again to send the rest; nothing is stored twice)", err)
		}
		printWarnings(recording.Warnings)
		complain(fmt.Errorf("stored %s of %s on %s", units.Plural(sender.Sent, "new dump"), name, host))
		return nil
	})
}

// label returns the name of a recording's program, as `serve` would give it.
func (f *exportFlags) label(recording *model.Recording) string {
	switch info, name := &recording.Info, programOf(recording); {
	case len(info.Command) > 0:
		return program.Label(&model.ProcessInfo{Name: name, Args: info.Command}, f.withArguments)
	case name != info.Target:
		return program.Label(recording.Proc(1), f.withArguments)
	}
	return f.shared(recording).Info.Target
}

// programOf returns the name that `serve` gave a recording, or else that of its first process.
func programOf(recording *model.Recording) string {
	switch info := &recording.Info; {
	case len(info.Command) > 0:
		return filepath.Base(info.Command[0])
	case strings.Trim(info.Target, "0123456789 ") == "" || strings.HasPrefix(info.Target, "--"):
		return recording.Proc(1).Name
	}
	return recording.Info.Target
}
