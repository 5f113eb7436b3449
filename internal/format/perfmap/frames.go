package perfmap

import (
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

// Unnamed stands for a run of generated code of which nothing is known.
var Unnamed = &model.Frame{Kind: model.FrameGenerated, Lines: []model.Line{{Function: wellknown.GeneratedCode}}}

// Pending returns the frame of a call in generated code, for Map.Name to replace.
func Pending(address uint64) *model.Frame {
	return &model.Frame{Kind: model.FrameGenerated, Address: address, Lines: Unnamed.Lines}
}
