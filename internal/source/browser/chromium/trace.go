package chromium

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/memcensus/memcensus/internal/devtools"
	"github.com/memcensus/memcensus/internal/format/perfetto"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// MaxTrace is the largest trace of one dump that is read: that of some thousand tabs.
const MaxTrace = 1 << 30

var errOtherTrace = errors.New("the browser is recording a trace for someone else, " +
	"such as the Performance panel, and can record only one at a time")

// report is one memory dump of a browser, by the pids that it knows.
type report map[int]source.Result

// takeTrace has the browser dump its memory, and returns the trace that holds it.
func takeTrace(ctx context.Context, browser devtools.Session, detail model.Detail, collectGarbage bool) ([]byte, error) {
	err := browser.Call(ctx, "Tracing.start", devtools.Params{
		"transferMode": "ReturnAsStream", "streamFormat": "proto",
		"traceConfig": devtools.Params{
			"recordMode": "recordAsMuchAsPossible", "memoryDumpConfig": devtools.Params{"triggers": []any{}},
			"includedCategories": []string{"disabled-by-default-memory-infra"}, "excludedCategories": []string{"*"},
		},
	}, nil)
	if refusal, ok := errors.AsType[*devtools.Refusal](err); ok && strings.Contains(refusal.Message, "already") {
		return nil, errOtherTrace
	} else if err != nil {
		return nil, err
	}
	// Its "success" is false if any process was silent. The trace then has the others.
	dumpErr := browser.Call(ctx, "Tracing.requestMemoryDump",
		devtools.Params{"levelOfDetail": detail.String(), "deterministic": collectGarbage}, nil)
	complete, err := devtools.Await[struct{ Stream string }](ctx, browser, "Tracing.tracingComplete", func() error {
		return browser.Call(ctx, "Tracing.end", nil, nil)
	})
	if err != nil {
		return nil, err
	}
	defer func() { _ = browser.Call(ctx, "IO.close", devtools.Params{"handle": complete.Stream}, nil) }()
	if dumpErr != nil {
		return nil, dumpErr
	}
	return readStream(ctx, browser, complete.Stream)
}

func readStream(ctx context.Context, browser devtools.Session, handle string) (trace []byte, err error) {
	for len(trace) <= MaxTrace {
		var piece struct {
			Data               string
			Base64Encoded, EOF bool
		}
		const pieceBytes = 256 << 10 // small, because the browser holds several copies of each
		if err := browser.Call(ctx, "IO.read", devtools.Params{"handle": handle, "size": pieceBytes}, &piece); err != nil {
			return nil, err
		}
		if piece.Base64Encoded {
			trace, err = base64.StdEncoding.AppendDecode(trace, []byte(piece.Data))
		} else {
			trace = append(trace, piece.Data...)
		}
		if piece.EOF || err != nil {
			return trace, err
		}
	}
	return nil, fmt.Errorf("the trace of one dump is over the limit of %d MiB", MaxTrace>>20)
}

func decode(trace []byte) (report, error) {
	recording, err := perfetto.Decode(trace)
	if err != nil {
		return nil, errors.New("the browser's trace held no memory dump")
	}
	dump, err := recording.Load(len(recording.Dumps) - 1)
	if err != nil {
		return nil, err
	}
	r := report{}
	for _, process := range dump.Processes {
		proc := recording.Proc(process.Proc)
		r[proc.PID] = source.Result{Type: proc.Type, Labels: proc.Labels, Report: model.Report{
			Nodes: process.Nodes, Edges: process.Edges, Dialect: model.DialectTotals, Heaps: wellknown.ChromiumHeaps,
		}}
	}
	return r, nil
}
