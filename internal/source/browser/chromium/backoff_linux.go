package chromium

import (
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

const (
	// restFactor times the length of a dump passes before one of less than full detail
	// is asked for. A dump runs on every process's main thread.
	restFactor  = 9
	longestRest = 5 * time.Second
	// stallTime is a little less than the browser waits for a silent process. After such
	// a dump even detailed ones rest as long again, since each holds up the recording.
	stallTime = 14 * time.Second
)

func (b *browser) isDue(request source.Request) bool {
	return request.Explicit || request.Detail == model.Detailed && len(b.lasting) == 0 || b.backoff.Due()
}

// rest sets when to ask next. The complaints of a stalled dump hold until then.
func (b *browser) rest(answers map[model.ProcessID]source.Result, took time.Duration) {
	b.backoff.Pause(took)
	b.lasting = map[model.ProcessID]source.Result{}
	for id, answer := range answers {
		if len(answer.Problems) > 0 && took > stallTime {
			b.backoff.PauseFor(took)
			b.lasting[id] = source.Result{Report: model.Report{Problems: answer.Problems}}
		}
	}
}
