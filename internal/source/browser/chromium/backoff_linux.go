package chromium

import (
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

const (
	// longestPause bounds the back-off between two dumps of less than full detail.
	longestPause = 5 * time.Second
	// stallTime is a little less than the browser waits for a silent process. After such
	// a dump even detailed ones pause as long again, since each holds up the recording.
	stallTime = 14 * time.Second
)

// isDue reports whether a dump may ask the browser.
func (b *browser) isDue(request source.Request) bool {
	return request.Explicit || request.Detail == model.Detailed && len(b.lasting) == 0 || b.backoff.Due()
}

// pause sets when to ask next. The problems of a stalled dump hold until then.
func (b *browser) pause(results map[model.ProcessID]source.Result, took time.Duration) {
	b.backoff.Pause(took)
	b.lasting = map[model.ProcessID]source.Result{}
	for id, result := range results {
		if len(result.Problems) > 0 && took > stallTime {
			b.backoff.PauseFor(took)
			b.lasting[id] = source.Result{Report: model.Report{Problems: result.Problems}}
		}
	}
}
