// Package debuginfod fetches debug files from the servers in DEBUGINFOD_URLS, into the cache that
// gdb, perf and elfutils use. Downloads run in the background, and only Wait waits for one.
package debuginfod

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	maxAtOnce = 4
	// maxJobs bounds the requests that a made-up recording can cause.
	maxJobs = 1024
)

// validID matches the build ids that may become part of a URL and of a path.
var validID = regexp.MustCompile(`^([0-9a-f]{2}){2,64}$`)

// Client is safe for concurrent use. Without servers it only reads the cache.
type Client struct {
	settings
	cache cache
	// isSet is true if DEBUGINFOD_URLS names anything, usable or not.
	isSet bool
	// ctx ends when downloads are given up, and its cause says why.
	ctx      context.Context
	stop     context.CancelCauseFunc
	slots    chan struct{}
	cleaning sync.Once

	mu       sync.Mutex
	jobs     map[string]*job
	running  []*job // oldest first
	problems []string
	isWanted bool
}

// job is the fetching of one file.
type job struct {
	buildID, name string
	// isSupplement marks a file of dwz, whose own link is not followed.
	isSupplement bool
	// turn lets one server at a time deliver.
	turn           sync.Mutex
	received, size atomic.Int64
	done           chan struct{}
	failure        error // the client's mutex guards it
}

// FromEnvironment returns a client with the settings in the DEBUGINFOD_ variables. It does nothing yet.
func FromEnvironment() *Client {
	c := &Client{cache: findCache(), slots: make(chan struct{}, maxAtOnce), jobs: map[string]*job{}}
	c.settings, c.problems = readSettings()
	c.isSet = c.HasServers() || len(c.problems) > 0
	c.ctx, c.stop = context.WithCancelCause(context.Background())
	return c
}

// HasServers reports whether anything can be fetched.
func (c *Client) HasServers() bool { return len(c.servers) > 0 }

// IsSet reports whether the user wants files fetched, even if no server can be used.
func (c *Client) IsSet() bool { return c.isSet }

// Asks reports whether a host is among the servers.
func (c *Client) Asks(host string) bool {
	return slices.ContainsFunc(c.servers, func(s *server) bool { return s.address.Hostname() == host })
}

// Path returns the debug file of a build id if the cache holds it, and otherwise "".
func (c *Client) Path(buildID string) string {
	if !validID.MatchString(buildID) {
		return ""
	}
	path, _ := c.cache.find(buildID)
	return path
}

// Start begins to fetch the debug file of a build id, and the dwz file that belongs to it, unless that has been
// tried. name is what Progress calls it.
func (c *Client) Start(buildID, name string) { c.start(&job{buildID: buildID, name: name}) }

func (c *Client) start(j *job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !validID.MatchString(j.buildID) {
		return
	}
	c.isWanted = true
	if !c.HasServers() || c.jobs[j.buildID] != nil || len(c.jobs) >= maxJobs {
		return
	}
	c.jobs[j.buildID] = j
	if c.ctx.Err() != nil {
		j.failure = context.Cause(c.ctx)
		return
	}
	j.done, c.running = make(chan struct{}), append(c.running, j)
	go func() {
		failure := c.fetch(j)
		if _, supplement := c.cache.find(j.buildID); !j.isSupplement {
			c.start(&job{buildID: supplement, name: j.name, isSupplement: true})
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		j.failure, c.running = failure, slices.DeleteFunc(c.running, func(other *job) bool { return other == j })
		close(j.done)
	}()
}

func (c *Client) fetch(j *job) error {
	c.slots <- struct{}{}
	defer func() { <-c.slots }()
	switch {
	case c.Path(j.buildID) != "":
		return nil
	case c.cache.hasMiss(j.buildID):
		return errNotFound
	case c.ctx.Err() != nil:
		return context.Cause(c.ctx)
	}
	if err := c.cache.prepare(); err != nil {
		c.noteProblem("cannot fetch symbols: " + err.Error() + "; set DEBUGINFOD_CACHE_PATH to a writable folder")
		return errors.New("the cache for their download cannot be written")
	}
	c.cleaning.Do(c.cache.clean)
	err := c.download(j)
	if errors.Is(err, errNotFound) {
		c.cache.noteMiss(j.buildID)
	}
	return err
}

func (c *Client) oldest() *job {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.running) == 0 {
		return nil
	}
	return c.running[0]
}

// IsBusy reports whether a download is under way.
func (c *Client) IsBusy() bool { return c.oldest() != nil }

// Progress describes the oldest download, as in "libc.so.6, 1.2 MiB of 4.1 MiB". It is empty if there is none.
func (c *Client) Progress() string {
	if j := c.oldest(); j != nil {
		return j.progress()
	}
	return ""
}

// Wait returns once no download is under way. If ctx ends first, all are given up for good, with its cause.
func (c *Client) Wait(ctx context.Context) {
	defer context.AfterFunc(ctx, func() { c.stop(context.Cause(ctx)) })()
	for j := c.oldest(); j != nil; j = c.oldest() {
		<-j.done
	}
}

// Close gives up all downloads, and leaves no part of one behind.
func (c *Client) Close() {
	c.stop(errors.New("their download was given up"))
	c.Wait(context.Background())
}

// Unfetched says why the symbols of a build id have not come, in a clause that calls them "they".
// It is empty if they have, or were not asked for.
func (c *Client) Unfetched(buildID string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if j := c.jobs[buildID]; j != nil && j.failure != nil {
		return j.failure.Error()
	}
	return ""
}

// Problems returns what was wrong with the settings, the cache and the servers, if a file was wanted of them.
// That a server lacks a file is no problem.
func (c *Client) Problems() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isWanted {
		return nil
	}
	return slices.Clone(c.problems)
}

func (c *Client) noteProblem(text string) {
	const maxProblems = 8
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.problems, text) && len(c.problems) < maxProblems {
		c.problems = append(c.problems, text)
	}
}
