package wellknown

import (
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/model"
)

// ManagedFrame returns the frame for a line as a virtual machine gives it, whose file may be a URL
// and whose function may have no name. All heaps thus name one function alike.
func ManagedFrame(line model.Line) *model.Frame {
	// What follows the type in a data URL is the script itself, often in base64, where no secret can be told.
	if strings.HasPrefix(line.File, "data:") {
		line.File, _, _ = strings.Cut(line.File, ",")
	}
	line.File = secret.Text(line.File)
	if address, err := url.Parse(line.File); err == nil && address.Scheme == "file" {
		line.File = address.Path
	}
	if line.File == "" || line.Number < 0 {
		line.Number = 0
	}
	// Most callbacks have no name, and views group frames by name.
	if line.Function == "" {
		line.Function = fmt.Sprintf("(anonymous at %s:%d)", path.Base(line.File), line.Number)
	}
	return &model.Frame{Kind: model.FrameManaged, Lines: []model.Line{line}}
}
