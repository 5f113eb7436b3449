package webpage

import (
	"context"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/devtools"
	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/model"
)

// drawingContexts are the classes whose objects prove that a canvas has pixels.
var drawingContexts = map[string]bool{
	"CanvasRenderingContext2D": true, "OffscreenCanvasRenderingContext2D": true, "ImageBitmapRenderingContext": true,
	"WebGLRenderingContext": true, "WebGL2RenderingContext": true, "GPUCanvasContext": true,
}

// canvasOf returns the canvas that n draws on, or None if n is no drawing context.
func canvasOf(g *heapgraph.Graph, n heapgraph.NodeID) heapgraph.NodeID {
	if drawingContexts[g.Class(n).Name] {
		for ref := range g.References(n) {
			if name := g.Class(ref.Node).Name; strings.HasSuffix(name, "<canvas>") || name == "OffscreenCanvas" {
				return ref.Node
			}
		}
	}
	return heapgraph.None
}

// measureCanvases counts four bytes for each pixel, which a snapshot leaves out.
func measureCanvases(ctx context.Context, realms []*realm, g *heapgraph.Graph, canvases []heapgraph.NodeID) entry {
	e := entry{kind: model.MemoryCanvas, realms: realms, pid: realms[0].pid}
	const bytesPerPixel, maxTagBytes = 4, 1000
	var total int64
	for _, canvas := range canvases {
		pixels, ok := pixelsOfObject(ctx, realms[0].session, g.ID(canvas))
		if !ok { // an element that no script holds has no object
			tag, _ := g.Details.Text(canvas, maxTagBytes)
			pixels, ok = pixelsOfTag(tag)
		}
		if !ok {
			e.missing = "the size of a canvas could not be read"
			return e
		}
		total += bytesPerPixel * pixels
	}
	e.method, e.bytes = model.MethodPixels, model.Known(total)
	return e
}

func pixelsOfObject(ctx context.Context, session devtools.Session, id uint64) (int64, bool) {
	canvas, err := run(ctx, session, "HeapProfiler.getObjectByHeapObjectId",
		devtools.Params{"objectId": strconv.FormatUint(id, 10)})
	if err != nil {
		return 0, false
	}
	area, err := run(ctx, session, "Runtime.callFunctionOn", devtools.Params{"objectId": canvas.ObjectID,
		"functionDeclaration": "function () { return this.width * this.height }"})
	var pixels uint32
	if err != nil || json.Unmarshal(area.Value, &pixels) != nil {
		return 0, false
	}
	return int64(pixels), true
}

var dimension = regexp.MustCompile(` (width|height)="(\d{1,5})(?:px)?"`)

// pixelsOfTag reads a name such as `<canvas id="c" width="512" height="512">`, which
// the browser may have cut short.
func pixelsOfTag(tag string) (int64, bool) {
	sizes := map[string]int64{"width": 300, "height": 150}
	given := dimension.FindAllStringSubmatch(tag, 2)
	for _, match := range given {
		sizes[match[1]], _ = strconv.ParseInt(match[2], 10, 64)
	}
	isWhole := strings.Contains(tag, "<canvas") && !strings.Contains(tag, "...")
	return sizes["width"] * sizes["height"], len(given) == 2 || isWhole
}
