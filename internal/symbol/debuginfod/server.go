package debuginfod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/memcensus/memcensus/internal/units"
)

// paceBytes must arrive within each DEBUGINFOD_TIMEOUT.
const paceBytes = 100 << 10

var (
	errNotFound = errors.New("no server in DEBUGINFOD_URLS has them")
	errStalled  = errors.New("it did not answer within DEBUGINFOD_TIMEOUT")
	errTooLarge = errors.New("the file is larger than DEBUGINFOD_MAXSIZE")
	errTooLong  = errors.New("the download took longer than DEBUGINFOD_MAXTIME")
)

// server is one entry of DEBUGINFOD_URLS.
type server struct {
	address *url.URL
	// name is all of the address that may be shown: a token can be in any other part.
	name string
	http *http.Client
	// outage is set once the server could not be reached. It is not asked again, so its timeout is paid once.
	outage atomic.Pointer[error]
}

func newServer(address *url.URL) *server {
	s := &server{address: address, name: cmp.Or(address.Host, "a folder in DEBUGINFOD_URLS")}
	s.http = &http.Client{CheckRedirect: redirect}
	if address.Scheme == "file" {
		s.http.Transport = http.NewFileTransport(http.Dir("/"))
	}
	return s
}

// redirect keeps credentials from another server. They may be in any header of the user's, and in the URL that
// would become the Referer.
func redirect(next *http.Request, earlier []*http.Request) error {
	const maxRedirects = 10
	if len(earlier) >= maxRedirects {
		return errors.New("it redirects too often")
	}
	first := earlier[0].URL
	isSame := next.URL.Scheme == first.Scheme && next.URL.Host == first.Host
	isUpgrade := first.Scheme == "http" && next.URL.Scheme == "https" && next.URL.Hostname() == first.Hostname()
	if !isSame && !isUpgrade {
		next.Header = http.Header{"User-Agent": next.Header["User-Agent"]}
	}
	return nil
}

// download asks all servers at once, and stores the first file that is the right one.
func (c *Client) download(job *job) error {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	if c.maxTime > 0 {
		var release func()
		ctx, release = context.WithTimeoutCause(ctx, c.maxTime, errTooLong)
		defer release()
	}
	failures := make([]error, len(c.servers))
	var asking sync.WaitGroup
	for i, server := range c.servers {
		asking.Go(func() {
			failures[i] = c.ask(ctx, server, job)
			if failures[i] == nil {
				cancel()
			}
		})
	}
	asking.Wait()
	if c.Path(job.buildID) != "" {
		return nil
	} else if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	outcome := errNotFound
	for i, failure := range failures {
		if failure != nil && !errors.Is(failure, errNotFound) {
			outcome = fmt.Errorf("they could not be fetched from %s", c.servers[i].name)
			c.noteProblem(fmt.Sprintf("cannot fetch symbols from %s: %v", c.servers[i].name, failure))
		}
	}
	return outcome
}

func (c *Client) ask(ctx context.Context, server *server, job *job) error {
	if outage := server.outage.Load(); outage != nil {
		return *outage
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	const never = 1<<63 - 1
	body := &pacedBody{job: job, limit: c.maxBytes, timeout: cmp.Or(c.timeout, never)}
	body.alarm = time.AfterFunc(body.timeout, func() { cancel(errStalled) })
	defer body.alarm.Stop()

	address := server.address.JoinPath("buildid", job.buildID, entryName)
	address.Path = "/" + strings.TrimPrefix(address.Path, "/")
	request := (&http.Request{Method: http.MethodGet, URL: address, Header: c.header.Clone()}).WithContext(ctx)
	response, err := server.http.Do(request)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), withoutAddress(err))
		if ctx.Err() == nil || errors.Is(err, errStalled) {
			server.outage.Store(&err)
		}
		return err
	}
	defer response.Body.Close()
	if err := c.check(response); err != nil {
		return err
	}

	body.alarm.Stop() // while another server has its turn
	job.turn.Lock()
	defer job.turn.Unlock()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if c.Path(job.buildID) != "" {
		return nil
	}
	body.alarm.Reset(body.timeout)
	body.source = response.Body
	job.size.Store(response.ContentLength)
	if err := c.cache.store(job.buildID, body); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

func (c *Client) check(response *http.Response) error {
	switch code := response.StatusCode; {
	case code == http.StatusNotFound:
		return errNotFound
	case code == http.StatusNotAcceptable, code == http.StatusOK && response.ContentLength > c.maxBytes:
		return errTooLarge
	case code != http.StatusOK:
		return fmt.Errorf("it answers %d %s", code, http.StatusText(code))
	}
	return nil
}

// withoutAddress returns the cause of a failed request, without its URL.
func withoutAddress(err error) error {
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure.Err
	} else if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

// pacedBody holds a reply to the limits on its size and speed.
type pacedBody struct {
	source      io.Reader
	job         *job
	read, limit int64
	alarm       *time.Timer
	timeout     time.Duration
}

func (b *pacedBody) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	if (b.read+int64(n))/paceBytes > b.read/paceBytes {
		b.alarm.Reset(b.timeout)
	}
	b.read += int64(n)
	b.job.received.Store(b.read)
	if b.read > b.limit {
		return 0, errTooLarge
	}
	return n, err
}

// progress says how far a download has got.
func (j *job) progress() string {
	received, size := j.received.Load(), j.size.Load()
	switch {
	case size > 0:
		return fmt.Sprintf("%s, %s of %s", j.name, units.Bytes(received), units.Bytes(size))
	case received > 0:
		return j.name + ", " + units.Bytes(received)
	}
	return j.name
}
