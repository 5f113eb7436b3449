package daemon

import (
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/memcensus/memcensus/internal/daemon/programs"
	"github.com/memcensus/memcensus/internal/daemon/serveconfig"
	"github.com/memcensus/memcensus/internal/format/settings"
	"github.com/memcensus/memcensus/internal/source"
)

// Config holds the settings from the command line. Unlike the configuration file, it is read only once.
type Config struct {
	// File, unless empty, is the configuration file.
	File string
	// Override, unless nil, changes what the file says, each time that is read.
	Override func(*serveconfig.Config)
	// PIDs are watched beside the file's targets.
	PIDs []int
	// Heap, unless nil, turns the heap profilers on.
	Heap *source.HeapOptions
	// CheckOnly returns once the configuration has been checked.
	CheckOnly bool
	Version   string
}

// loaded is a configuration that has been read and checked.
type loaded struct {
	serveconfig.Config
	// certificate is nil without TLS.
	certificate *tls.Certificate
}

func (c *Config) load() (l *loaded, err error) {
	l = &loaded{Config: serveconfig.Default()}
	if c.File != "" {
		file, err := settings.Open(c.File)
		if err == nil {
			l.Config, err = serveconfig.Read(file)
		}
		if err != nil {
			return nil, err
		}
	}
	if c.Override != nil {
		c.Override(&l.Config)
	}
	if key, problem := l.Check(); key != "" {
		return nil, fmt.Errorf("--%s %s", key, problem)
	}
	if l.TLSCert != "" {
		certificate, err := tls.LoadX509KeyPair(l.TLSCert, l.TLSKey)
		if err != nil {
			const fix = "give a certificate and its key as PEM files"
			return nil, fmt.Errorf("cannot use the certificate %s: %w; %s", l.TLSCert, err, fix)
		}
		l.certificate = &certificate
	}
	if c.Heap != nil && programs.Target(&l.Config, c.PIDs).All {
		return nil, errors.New("--heap would enter every process of the host; name the targets")
	}
	l.Dir, err = stateDir(l.Dir)
	return l, err
}

// reload reads the configuration again. It refuses a change that a running daemon cannot follow.
func (c *Config) reload(old *loaded) (*loaded, error) {
	next, err := c.load()
	if err != nil {
		return nil, err
	}
	if next.Listen != old.Listen || next.Dir != old.Dir || next.ClickHouse != old.ClickHouse || next.Host != old.Host ||
		next.WithArguments != old.WithArguments || (next.certificate == nil) != (old.certificate == nil) {
		const fixed = "listen, dir, clickhouse, host, with-arguments and whether there is TLS"
		return nil, errors.New(fixed + " change only with a restart")
	}
	return next, nil
}
