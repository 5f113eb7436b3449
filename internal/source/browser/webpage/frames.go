package webpage

import (
	"cmp"
	"context"

	"github.com/memcensus/memcensus/internal/devtools"
	"github.com/memcensus/memcensus/internal/model"
)

type frameTree struct {
	Frame       struct{ ID, ParentID, URL, URLFragment, UnreachableURL string }
	ChildFrames []frameTree
}

type scriptContext struct {
	Context struct {
		ID      int
		Origin  string
		AuxData struct {
			IsDefault bool
			FrameID   string
		}
	}
}

// describe completes a target's own realm, and returns it with the frames that share its session.
func describe(ctx context.Context, own *realm) ([]*realm, error) {
	realms, session := []*realm{own}, own.session
	var isolate struct{ ID string }
	if err := session.Call(ctx, "Runtime.getIsolateId", nil, &isolate); err != nil {
		return realms, err
	}
	own.isolate = isolate.ID
	if !own.isFrame() {
		return realms, nil
	}
	scripts, err := gather[scriptContext](session, "Runtime.executionContextCreated",
		func() error { return session.Call(ctx, "Runtime.enable", nil, nil) })
	if err != nil {
		return realms, err
	}
	var reply struct{ FrameTree frameTree }
	if err := session.Call(ctx, "Page.getFrameTree", nil, &reply); err != nil {
		return realms, err
	}
	var add func(r *realm, node frameTree)
	add = func(r *realm, node frameTree) {
		frame := node.Frame
		r.Scope, r.parentID, r.unreachable = model.ScopeWindow, frame.ParentID, frame.UnreachableURL != ""
		r.URL = cmp.Or(frame.UnreachableURL, frame.URL+frame.URLFragment, "about:blank")
		for _, script := range scripts {
			// The frame's own value for the origin ignores sandboxes and inheritance.
			if c := script.Context; c.AuxData.IsDefault && c.AuxData.FrameID == frame.ID {
				r.script, r.Origin = c.ID, originOf(c.Origin)
			}
		}
		for _, child := range node.ChildFrames {
			realms = append(realms, &realm{id: child.Frame.ID, session: session, isolate: own.isolate})
			add(realms[len(realms)-1], child)
		}
	}
	add(own, reply.FrameTree)
	return realms, nil
}

// describeContainer asks a frame's parent for the element that holds it.
func (t *Tab) describeContainer(ctx context.Context, r *realm) {
	if !r.isFrame() || r.parent == nil || r.parent.failure != nil {
		return
	}
	ctx, cancel := within(ctx, t.FrameTimeout)
	defer cancel()
	var owner struct{ BackendNodeID int }
	var element struct{ Node struct{ Attributes []string } }
	if r.parent.session.Call(ctx, "DOM.getFrameOwner", devtools.Params{"frameId": r.id}, &owner) != nil ||
		r.parent.session.Call(ctx, "DOM.describeNode",
			devtools.Params{"backendNodeId": owner.BackendNodeID}, &element) != nil {
		return
	}
	r.Contained = true
	for pairs := element.Node.Attributes; len(pairs) >= 2; pairs = pairs[2:] {
		switch pairs[0] {
		case "id":
			r.ContainerID = pairs[1]
		case "src":
			r.ContainerSrc = pairs[1]
		}
	}
	r.URL = cmp.Or(r.URL, r.ContainerSrc) // a frame that has crashed has none
}
