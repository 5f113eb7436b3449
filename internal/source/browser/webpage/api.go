package webpage

import (
	"context"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/webmemory"
	"github.com/memcensus/memcensus/internal/model"
)

const callAPI = "crossOriginIsolated && performance.measureUserAgentSpecificMemory ? " +
	"performance.measureUserAgentSpecificMemory() : null"

// askAPI returns what the browser's own API measures: the top frame's process, with
// the frames of other origins run together. It is nil for an ordinary page.
func (tr *tree) askAPI(ctx context.Context, page *model.WebPage) (entries []entry) {
	top := tr.realms[0]
	if !tr.UseAPI || top.failure != nil {
		return nil
	}
	limit := tr.FrameTimeout
	if !tr.Eager {
		limit += collectionWait
	}
	ctx, cancel := within(ctx, limit)
	defer cancel()
	var result webmemory.Result
	if err := evaluate(ctx, top.session, top.script, callAPI, &result); err != nil {
		tr.warn("the browser's own measurement failed, so other methods were used (%v)", err)
		return nil
	}

	groups := webmemory.Groups(page)
	for _, reported := range result.Breakdown {
		if len(reported.Types) != 1 || len(reported.Attribution) > 1 || reported.Bytes < 0 {
			continue
		}
		e := entry{kind: reported.Types[0], method: model.MethodAPI, bytes: model.Known(reported.Bytes), pid: top.pid}
		if len(reported.Attribution) == 1 {
			e.realms = tr.behind(reported.Attribution[0], groups)
			if len(e.realms) == 0 {
				continue
			}
		}
		kinds := []string{model.MemoryJavaScript, model.MemoryCanvas, model.MemoryDOM, model.MemoryShared}
		if !slices.Contains(kinds, e.kind) {
			continue
		}
		// Twins have the same attribution, so which size is whose cannot be told.
		isTwin := func(o entry) bool { return o.kind == e.kind && slices.Equal(o.realms, e.realms) }
		if twin := slices.IndexFunc(entries, isTwin); twin >= 0 {
			entries[twin].bytes = entries[twin].bytes.Plus(e.bytes)
		} else {
			entries = append(entries, e)
		}
	}
	return entries
}

// behind returns the realms whose bytes the API gives under an attribution. It lists
// those of other processes too, but counts them as 0.
func (tr *tree) behind(attribution webmemory.Attribution, groups []*webmemory.Group) (realms []*realm) {
	container := func(a webmemory.Attribution) webmemory.Container {
		if a.Container == nil {
			return webmemory.Container{}
		}
		return *a.Container
	}
	for _, group := range groups {
		if group.URL != attribution.URL || group.Scope != attribution.Scope ||
			container(group.Attribution) != container(attribution) {
			continue
		}
		for _, number := range group.Contexts {
			frame := tr.realms[number-1]
			for !frame.isFrame() {
				frame = frame.parent
			}
			if frame.isolate == tr.realms[0].isolate {
				realms = append(realms, tr.realms[number-1])
			}
		}
	}
	return realms
}
