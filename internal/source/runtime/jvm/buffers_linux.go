package jvm

import (
	"errors"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/hotspot"
)

// buffersPath is the node of the direct buffers, whose bytes are blocks of malloc's.
const buffersPath = wellknown.NIO + "/direct-buffers"

// directBuffers follows the JDK's count of them. The zero value has not tried yet.
type directBuffers struct {
	latest   hotspot.DirectBuffers
	err      error // of the last read
	wereUsed bool
}

// reportBuffers adds the node of the direct buffers, if there have been any. The mutex is held.
func (v *vm) reportBuffers(maps []model.Mapping, report *model.Report) {
	b := &v.buffers
	isZGC := v.heapFile != model.FileID{}
	hasFailed := b.err != nil && !errors.Is(b.err, hotspot.ErrMoving)
	// What has failed is tried again only in detailed dumps.
	if isZGC || errors.Is(v.countersErr, hotspot.ErrStarting) || hasFailed && len(maps) == 0 {
		return
	}
	if len(maps) == 0 && !v.layout.IsKnown() {
		maps, _ = v.target.Mappings() // the read then fails too
	}
	var now hotspot.DirectBuffers
	now, b.err = v.layout.DirectBuffers(v.target, maps)
	if b.err == nil {
		b.latest = now
	}
	b.wereUsed = b.wereUsed || b.latest.Count > 0
	if !b.wereUsed || b.err != nil && !errors.Is(b.err, hotspot.ErrMoving) {
		return
	}
	claim := model.NewNode(buffersPath, model.Known(b.latest.Bytes),
		model.NumberEntry("object_count", model.UnitObjects, b.latest.Count))
	home := model.NewNode(model.MallocLive+"/__nio", model.Amount{})
	report.Nodes = append(report.Nodes, claim, home)
	report.Edges = append(report.Edges, model.Edge{Source: claim.ID, Target: home.ID})
}
