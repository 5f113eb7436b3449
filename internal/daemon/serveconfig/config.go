// Package serveconfig reads the file that tells `serve` what to watch.
package serveconfig

import (
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/format/settings"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/store/clickhouse"
)

// Config is the content of the configuration file.
type Config struct {
	Listen  string `toml:"listen"`
	TLSCert string `toml:"tls-cert"`
	TLSKey  string `toml:"tls-key"`
	Dir     string `toml:"dir"`

	ClickHouse string `toml:"clickhouse"`
	// Host and Labels go into every recording.
	Host   string            `toml:"host"`
	Labels map[string]string `toml:"labels"`

	MaxSize  settings.Size `toml:"max-size"`
	Interval settings.Time `toml:"interval"`
	Poll     settings.Time `toml:"poll"`
	// All watches the whole host beside the targets, as does a file without any.
	All     bool     `toml:"all"`
	GroupBy Grouping `toml:"group-by"`
	// WithArguments names a program by all of its command line.
	WithArguments bool     `toml:"with-arguments"`
	Targets       []Target `toml:"target"`
}

// Target is one program. A process belongs to it if it fits every key that is given.
type Target struct {
	// Program is what it is called. Without it, its processes are grouped like any other.
	Program string  `toml:"program"`
	Name    Pattern `toml:"name"`
	Unit    string  `toml:"unit"`
	Cgroup  string  `toml:"cgroup"`
	// Labels add to those of the host. They need Program.
	Labels map[string]string `toml:"labels"`
}

// MinSize is the least max-size.
const MinSize = 1 << 20

// Default returns the settings that a file or a flag may change.
func Default() Config {
	return Config{
		Listen: "127.0.0.1:9789", GroupBy: Auto, MaxSize: settings.Size{Amount: model.Known(1 << 30)},
		Interval: settings.Time{Duration: 15 * time.Second}, Poll: settings.Time{Duration: time.Second},
	}
}

// Read checks a file.
func Read(file *settings.File) (Config, error) {
	config := Default()
	if err := file.Decode(&config); err != nil {
		return config, err
	}
	for i, target := range config.Targets {
		if target.Name.Regexp == nil && target.Unit == "" && target.Cgroup == "" {
			return config, file.Errorf(file.LineOf("target", i),
				"this target picks no process; add name, unit or cgroup")
		}
		if len(target.Labels) > 0 && target.Program == "" {
			return config, file.Errorf(file.LineOf("target", i),
				"labels belong to a program; add a line such as program = \"shop\"")
		}
	}
	if key, problem := config.Check(); key != "" {
		return config, file.Errorf(file.LineOfKey(key), "%s %s", key, problem)
	}
	return config, nil
}

func isAddress(text string) bool {
	host, port, splitErr := net.SplitHostPort(text)
	_, portErr := strconv.ParseUint(port, 10, 16)
	return splitErr == nil && portErr == nil && !strings.Contains(host, "/")
}

// Check returns a key whose value cannot work, and why; or nothing.
func (c *Config) Check() (key, problem string) {
	if err := new(clickhouse.Address).UnmarshalText([]byte(c.ClickHouse)); c.ClickHouse != "" && err != nil {
		return "clickhouse", "is refused: " + err.Error()
	}
	switch {
	case !isAddress(c.Listen):
		return "listen", fmt.Sprintf("%q is no address; write it as 127.0.0.1:9789", c.Listen)
	case c.MaxSize.OrZero() < MinSize:
		return "max-size", "is below the least, 1M"
	case c.Interval.Duration < time.Millisecond:
		return "interval", "is below the shortest, 1ms"
	case c.Poll.Duration < time.Millisecond:
		return "poll", "is below the shortest, 1ms"
	case c.TLSCert != "" && c.TLSKey == "":
		return "tls-cert", "needs tls-key too"
	case c.TLSKey != "" && c.TLSCert == "":
		return "tls-key", "needs tls-cert too"
	}
	return "", ""
}

// LabelsOf returns those of a program, each as "name=value", in order.
func (c *Config) LabelsOf(program string) (labels []string) {
	all := map[string]string{}
	maps.Copy(all, c.Labels)
	for _, target := range c.Targets {
		if target.Program == program {
			maps.Copy(all, target.Labels)
		}
	}
	for name, value := range all {
		labels = append(labels, name+"="+value)
	}
	slices.Sort(labels)
	return labels
}

// Pattern is a regular expression, or nil.
type Pattern struct{ *regexp.Regexp }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Pattern) UnmarshalText(text []byte) (err error) {
	p.Regexp, err = regexp.Compile(string(text))
	if err != nil {
		return fmt.Errorf("%q is not a regular expression (%w); write .* for any text", text, err)
	}
	return nil
}

// Grouping says what makes a program of processes that no target names.
type Grouping struct{ name string }

// The groupings. Whichever does not apply to a process falls back on ByProgram.
var (
	Auto        = Grouping{"auto"} // the container, or else the unit
	ByUnit      = Grouping{"unit"}
	ByContainer = Grouping{"container"}
	ByProgram   = Grouping{"program"}
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (g *Grouping) UnmarshalText(text []byte) error {
	g.name = strings.ToLower(string(text))
	if !slices.Contains([]Grouping{Auto, ByUnit, ByContainer, ByProgram}, *g) {
		return fmt.Errorf("%q is no grouping; use auto, unit, container or program", text)
	}
	return nil
}
