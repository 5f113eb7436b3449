// Package webpage loads a page in Chromium and measures its memory by frame and
// worker. docs/page.md describes the methods.
package webpage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/devtools"
	"github.com/memcensus/memcensus/internal/units"
)

// Options say how a page is measured.
type Options struct {
	// Eager collects garbage first. Otherwise the browser's API waits for a collection.
	Eager bool
	// UseAPI lets the browser's own API measure a page that is cross-origin isolated.
	UseAPI bool
	// MaxSnapshot is the largest heap of which a snapshot is taken.
	MaxSnapshot int64
	// Timeout is how long the load or a script may take, and FrameTimeout how long a frame
	// may take to answer.
	Timeout, FrameTimeout time.Duration
}

// Tab is a loaded page.
type Tab struct {
	Options
	// Warnings says what went wrong without ending the measurement.
	Warnings []string
	browser  devtools.Session
	targetID string
	session  devtools.Session
}

// tooSlow is the cause of a deadline that has passed.
type tooSlow time.Duration

func (d tooSlow) Error() string { return "no answer within " + units.Time(time.Duration(d)) }

func within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, tooSlow(limit))
}

func (t *Tab) warn(format string, args ...any) {
	t.Warnings = append(t.Warnings, fmt.Sprintf(format, args...))
}

// Open loads a page in a browser's first tab.
func Open(ctx context.Context, browser devtools.Session, url string, options Options) (*Tab, error) {
	t := &Tab{Options: options, browser: browser}
	if err := t.findTab(ctx); err != nil {
		return nil, fmt.Errorf("the browser opened no tab: %w", err)
	}
	// A dialog would hold the page for ever.
	devtools.On(t.session, "Page.javascriptDialogOpening", func(struct{}) {
		go func() { _ = t.session.Call(ctx, "Page.handleJavaScriptDialog", devtools.Params{"accept": true}, nil) }()
	})
	if err := t.load(ctx, url); err != nil {
		return nil, fmt.Errorf("cannot load %s: %w", url, err)
	}
	return t, nil
}

func (t *Tab) findTab(ctx context.Context) (err error) {
	ctx, cancel := within(ctx, max(t.Timeout, time.Minute))
	defer cancel()
	for ; t.targetID == ""; time.Sleep(10 * time.Millisecond) {
		targets, err := t.targets(ctx)
		if err != nil {
			return err
		}
		for _, target := range targets {
			if target.Type == "page" {
				t.targetID = target.TargetID
			}
		}
	}
	t.session, err = t.attach(ctx, t.targetID)
	if err != nil {
		return err
	}
	return errors.Join(
		t.browser.Call(ctx, "Browser.setDownloadBehavior", devtools.Params{"behavior": "deny"}, nil),
		t.session.Call(ctx, "Page.enable", nil, nil))
}

func (t *Tab) targets(ctx context.Context) ([]targetInfo, error) {
	var reply struct{ TargetInfos []targetInfo }
	err := t.browser.Call(ctx, "Target.getTargets", nil, &reply)
	return reply.TargetInfos, err
}

func (t *Tab) attach(ctx context.Context, targetID string) (devtools.Session, error) {
	var reply struct{ SessionID string }
	err := t.browser.Call(ctx, "Target.attachToTarget", devtools.Params{"targetId": targetID, "flatten": true}, &reply)
	return t.browser.Attached(reply.SessionID), err
}

var errCrashed = errors.New("its renderer crashed")

func (t *Tab) load(ctx context.Context, url string) error {
	loading, cancel := within(ctx, t.Timeout)
	defer cancel()
	loading, crash := context.WithCancelCause(loading)
	defer devtools.On(t.session, "Inspector.targetCrashed", func(struct{}) { crash(errCrashed) })()

	committed := false
	_, err := devtools.Await[struct{}](loading, t.session, "Page.loadEventFired", func() error {
		var reply struct {
			ErrorText  string
			IsDownload bool
		}
		switch err := t.session.Call(loading, "Page.navigate", devtools.Params{"url": url}, &reply); {
		case err != nil:
			return errors.Unwrap(err)
		case reply.IsDownload:
			return errors.New("it is a download, not a page")
		case reply.ErrorText != "":
			return errors.New(explain(reply.ErrorText))
		}
		committed = true
		return nil
	})
	if committed && errors.As(err, new(tooSlow)) {
		t.warn("the page was still loading after %s, and is measured as it is; --timeout waits longer", units.Time(t.Timeout))
	} else if err != nil {
		return err
	}

	ctx, cancel = within(ctx, t.FrameTimeout)
	defer cancel()
	const getStatus = `performance.getEntriesByType("navigation")[0].responseStatus`
	var status int
	if evaluate(ctx, t.session, 0, getStatus, &status) == nil && status >= http.StatusBadRequest {
		return fmt.Errorf("the server answered with status %d", status)
	}
	return nil
}

// explain puts words before the most common of Chromium's error codes.
func explain(code string) string {
	words := map[string]string{
		"net::ERR_CONNECTION_REFUSED":         "nothing listens on that port",
		"net::ERR_NAME_NOT_RESOLVED":          "the host's name is not known",
		"net::ERR_FILE_NOT_FOUND":             "there is no such file",
		"net::ERR_UNSAFE_PORT":                "Chromium never connects to that port",
		"net::ERR_HTTP_RESPONSE_CODE_FAILURE": "the server answered with an error",
	}[code]
	if strings.HasPrefix(code, "net::ERR_CERT_") {
		words = "its certificate is not trusted; `-- --ignore-certificate-errors` goes on regardless"
	}
	if words == "" {
		return code
	}
	return words + " (" + code + ")"
}

// thrown is an exception of the page's.
type thrown string

func (e thrown) Error() string { return string(e) }

type remoteObject struct {
	ObjectID    string
	Value       json.RawMessage
	Description string
}

// run makes a call that runs JavaScript, and turns an exception into an error.
func run(ctx context.Context, session devtools.Session, method string, params devtools.Params) (remoteObject, error) {
	var reply struct {
		Result           remoteObject
		ExceptionDetails *struct{ Exception remoteObject }
	}
	if err := session.Call(ctx, method, params, &reply); err != nil {
		return remoteObject{}, errors.Unwrap(err)
	}
	if details := reply.ExceptionDetails; details != nil {
		line, _, _ := strings.Cut(details.Exception.Description+string(details.Exception.Value), "\n")
		return remoteObject{}, thrown(line)
	}
	return reply.Result, nil
}

func inContext(id int, params devtools.Params) devtools.Params {
	if id != 0 {
		params["contextId"] = id
	}
	return params
}

// evaluate decodes the value of an expression, or of the promise that it gives.
// Context 0 is the session's own.
func evaluate(ctx context.Context, session devtools.Session, context int, expression string, value any) error {
	params := devtools.Params{"expression": expression, "awaitPromise": true, "returnByValue": true}
	result, err := run(ctx, session, "Runtime.evaluate", inContext(context, params))
	if err != nil {
		return err
	}
	return json.Unmarshal(result.Value, value)
}

// Run runs a script in the top frame. It may use await, and if its value is a
// promise, that is waited for too.
func (t *Tab) Run(ctx context.Context, script string) error {
	ctx, cancel := within(ctx, t.Timeout)
	defer cancel()
	// The console's mode lets a script declare its variables again in each round.
	params := devtools.Params{"expression": script, "replMode": true, "awaitPromise": true,
		"userGesture": true, "objectGroup": "script"}
	result, err := run(ctx, t.session, "Runtime.evaluate", params)
	if err == nil && result.Description == "Promise" {
		_, err = run(ctx, t.session, "Runtime.awaitPromise", devtools.Params{"promiseObjectId": result.ObjectID})
	}
	if err != nil {
		return err
	}
	// Its value must not stay alive on our account.
	return t.session.Call(ctx, "Runtime.releaseObjectGroup", devtools.Params{"objectGroup": "script"}, nil)
}

// WaitFor waits until an expression is true in the top frame. One that throws, as it
// may while the page is not ready, counts as false.
func (t *Tab) WaitFor(ctx context.Context, expression string) error {
	ctx, cancel := within(ctx, t.Timeout)
	defer cancel()
	for last := ""; ; time.Sleep(50 * time.Millisecond) {
		var holds bool
		err := evaluate(ctx, t.session, 0, "(async () => !!(await ("+expression+"\n)))()", &holds)
		exception, threw := errors.AsType[thrown](err)
		switch {
		case holds:
			return nil
		case threw && strings.HasPrefix(string(exception), "SyntaxError"):
			return err
		case threw:
			last = "; it last threw " + string(exception)
		case errors.As(err, new(tooSlow)):
			return fmt.Errorf("it was not true within %s%s", units.Time(t.Timeout), last)
		case err != nil && !errors.As(err, new(*devtools.Refusal)): // as when the page navigates
			return err
		}
	}
}
