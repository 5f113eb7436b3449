package webpage

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/devtools"
	"github.com/memcensus/memcensus/internal/model"
)

const crashedTimeout = 2 * time.Second

type targetInfo struct {
	TargetID, Type, URL               string
	ParentID, ParentFrameID, OpenerID string
	CanAccessOpener                   bool
}

// scopes maps the types of target that are measured.
var scopes = map[string]string{
	"page": model.ScopeWindow, "iframe": model.ScopeWindow, "worker": model.ScopeDedicatedWorker,
	"shared_worker": model.ScopeSharedWorker, "service_worker": model.ScopeServiceWorker,
}

// realm is a frame or a worker, with the means to reach it.
type realm struct {
	model.Context
	id, parentID string
	number       int
	parent       *realm
	session      devtools.Session
	// script is the id of a frame's execution context; 0 for a worker.
	script  int
	isolate string
	pid     int
	// failure says why it cannot be measured.
	failure error
	// unreachable marks a frame that shows the browser's error page.
	unreachable bool
}

func (r *realm) isFrame() bool { return r.Scope == model.ScopeWindow }

// tree is the page's contexts at one moment, reached through sessions of their own.
type tree struct {
	*Tab
	realms   []*realm // each parent before its children
	attached []devtools.Session
}

// discover finds the page's frames, its workers, and the windows that it opened.
func (t *Tab) discover(ctx context.Context) (*tree, error) {
	asking, cancel := within(ctx, t.FrameTimeout)
	defer cancel()
	targets, err := t.targets(asking)
	if err != nil {
		return nil, err
	}
	tr := &tree{Tab: t}
	roots := t.roots(targets)
	for _, root := range roots {
		session, err := t.attach(asking, root.TargetID)
		if err != nil && root.TargetID == t.targetID {
			return nil, err
		}
		tr.attached = append(tr.attached, session)
	}
	found := inParallel(roots, func(i int, root targetInfo) []*realm { return t.visit(ctx, tr.attached[i], root) })
	tr.arrange(found, nil, "")
	inParallel(tr.realms, func(_ int, r *realm) []*realm {
		t.describeContainer(ctx, r)
		return nil
	})
	return tr, nil
}

// roots returns the targets that no frame holds, the tab first.
func (t *Tab) roots(targets []targetInfo) (roots []targetInfo) {
	roots = slices.DeleteFunc(slices.Clone(targets), func(target targetInfo) bool { return target.TargetID != t.targetID })
	for i := 0; i < len(roots); i++ {
		for _, target := range targets {
			if target.Type == "page" && target.CanAccessOpener && target.OpenerID == roots[i].TargetID &&
				!slices.Contains(roots, target) {
				roots = append(roots, target)
			}
		}
	}
	for _, target := range targets {
		// The browser's built-in extensions have workers too.
		if (target.Type == "shared_worker" || target.Type == "service_worker") && !strings.HasPrefix(target.URL, "chrome") {
			roots = append(roots, target)
		}
	}
	return roots
}

// inParallel visits all items at once, so that renderers that hang share one timeout.
func inParallel[T any](items []T, visit func(int, T) []*realm) []*realm {
	results := make([][]*realm, len(items))
	var visits sync.WaitGroup
	for i, item := range items {
		visits.Go(func() { results[i] = visit(i, item) })
	}
	visits.Wait()
	return slices.Concat(results...)
}

// visit returns the realms of a target and of the targets below it.
func (t *Tab) visit(ctx context.Context, session devtools.Session, target targetInfo) []*realm {
	type attachment struct {
		SessionID  string
		TargetInfo targetInfo
	}
	own := &realm{id: target.TargetID, session: session}
	own.Scope, own.URL = scopes[target.Type], target.URL
	switch target.Type {
	case "iframe":
		own.parentID = target.ParentFrameID
	case "worker":
		own.parentID = target.ParentID
	}

	asking, cancel := within(ctx, t.FrameTimeout)
	defer cancel()
	if target.Type == "iframe" && target.URL == "" {
		// That is how a frame without a process looks. A call would wait for it to come back.
		asking, cancel = context.WithTimeoutCause(asking, crashedTimeout, devtools.ErrDetached)
		defer cancel()
	}
	children, err := gather[attachment](session, "Target.attachedToTarget", func() error {
		// A top frame that has crashed says so here.
		if err := session.Call(asking, "Inspector.enable", nil, nil); isCrash(err) {
			return err
		}
		return session.Call(asking, "Target.setAutoAttach",
			devtools.Params{"autoAttach": true, "waitForDebuggerOnStart": false, "flatten": true}, nil)
	})
	realms := []*realm{own}
	own.failure = err
	if err == nil {
		realms, own.failure = describe(asking, own)
	}
	return append(realms, inParallel(children, func(_ int, child attachment) []*realm {
		info := child.TargetInfo
		if info.Type != "iframe" && info.Type != "worker" {
			return nil
		}
		// An older browser names no parents.
		info.ParentFrameID = cmp.Or(info.ParentFrameID, target.TargetID)
		if own.isFrame() {
			info.ParentID = info.ParentFrameID
		} else {
			info.ParentID = target.TargetID
		}
		below := t.visit(ctx, session.Attached(child.SessionID), info)
		if !slices.ContainsFunc(realms, func(r *realm) bool { return r.id == below[0].parentID }) {
			below[0].parentID = own.id // its parent is a frame that could not be listed
		}
		return below
	})...)
}

// gather returns the events of a method that come while a call is under way.
func gather[T any](session devtools.Session, method string, call func() error) ([]T, error) {
	var mutex sync.Mutex
	var events []T
	stop := devtools.On(session, method, func(event T) {
		mutex.Lock()
		defer mutex.Unlock()
		events = append(events, event)
	})
	err := call()
	stop()
	mutex.Lock()
	defer mutex.Unlock()
	return slices.Clone(events), err
}

// originOf returns "" for an opaque origin, as that of a file is.
func originOf(address string) string {
	parsed, err := url.Parse(strings.TrimPrefix(address, "blob:"))
	if err != nil || parsed.Host == "" {
		return ""
	}
	return parsed.Scheme + "://" + parsed.Host
}

// arrange numbers the realms below a parent: its workers, then its frames.
func (tr *tree) arrange(all []*realm, parent *realm, parentID string) {
	for _, frames := range []bool{parent == nil, parent != nil} {
		for _, r := range all {
			if r.parentID != parentID || r.isFrame() != frames || r.number != 0 {
				continue
			}
			tr.realms = append(tr.realms, r)
			r.number, r.parent = len(tr.realms), parent
			if parent != nil {
				r.Parent = parent.number
			}
			if !r.isFrame() {
				r.Origin = originOf(r.URL)
			}
			tr.arrange(all, r, r.id)
		}
	}
}

// release detaches the tree's sessions, which frees all that they held in the page.
func (tr *tree) release(ctx context.Context) {
	ctx, cancel := within(ctx, tr.FrameTimeout)
	defer cancel()
	for _, session := range tr.attached {
		_ = tr.browser.Call(ctx, "Target.detachFromTarget", devtools.Params{"sessionId": session.ID}, nil)
	}
}
