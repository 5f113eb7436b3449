package files

import (
	"context"
	"errors"
	"os"
	"os/signal"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/symbol"
	"github.com/memcensus/memcensus/internal/symbol/debuginfod"
)

// Symbols gives names to the frames that a recording has left without, as its dumps are loaded.
type Symbols struct {
	Servers  *debuginfod.Client
	resolver *symbol.Resolver
	inDirs   bool
}

// NewSymbols looks in debug directories, in the system's places, and on the servers that the environment names.
func NewSymbols(debugDirs []string) *Symbols {
	servers := debuginfod.FromEnvironment()
	return &Symbols{servers, symbol.NewResolver(debugDirs).WithServers(servers), len(debugDirs) > 0}
}

// Named returns the recording with those names. Loading a dump calls wait if it needs a download that is under way.
func (s *Symbols) Named(recording *model.Recording, wait func()) *model.Recording {
	named := *recording
	named.Load = func(n int) (*model.Dump, error) {
		dump, err := recording.Load(n)
		if err != nil {
			return nil, err
		}
		own := *dump
		s.resolver.Fill(&own, wait)
		return &own, nil
	}
	named.Symbols = model.SymbolSearch{InDirs: s.inDirs}
	if s.Servers.HasServers() {
		named.Symbols.Asks, named.Symbols.Unfetched = s.Servers.Asks, s.Servers.Unfetched
	}
	return &named
}

var errInterrupted = errors.New("their download was interrupted")

// Wait shows the progress of the downloads until they are over. Ctrl-C or the end of ctx gives them up.
func (s *Symbols) Wait(ctx context.Context) {
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(interrupted, func() { cancel(errInterrupted) })()
	describe := func() string { return "fetching symbols: " + s.Servers.Progress() + "; Ctrl-C skips" }
	defer console.ProgressFunc(describe)()
	s.Servers.Wait(ctx)
}

// Close gives up what is still being downloaded, and warns of what went wrong with the servers.
func (s *Symbols) Close() {
	s.Servers.Close()
	_ = s.resolver.Close() // its files were only read
	console.Warn(s.Servers.Problems()...)
}
