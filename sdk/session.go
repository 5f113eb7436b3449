package memcensus

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/memcensus/memcensus/sdk/internal/wire"
)

const (
	protocolVersion = 1
	defaultTimeout  = time.Minute // for a request that gives none
	maxRequestBytes = 16 << 10
)

// connection is a socket to a recorder.
type connection interface {
	io.ReadCloser
	// send returns how much of data it wrote. Unless wait is set, that is only
	// what the socket takes at once.
	send(data []byte, wait bool) (int, error)
}

// session is the connection to one recorder.
type session struct {
	conn   connection
	outbox outbox
	ctx    context.Context // ends with the session
	cancel context.CancelFunc
	// collectionsSent is guarded by the lock of collections.
	collectionsSent int64
}

func newSession(conn connection, processType string) *session {
	s := &session{conn: conn, outbox: outbox{conn: conn}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.outbox.send(wire.Line{}.Begin("memcensus").Int(protocolVersion).Key("type").Text(processType).End())
	return s
}

func refuse(conn connection, reason string) {
	_, _ = conn.send(wire.Line{}.Begin("refused").Text(reason).End(), false)
	conn.Close()
}

func (s *session) close() {
	s.cancel()
	s.conn.Close()
}

// serve answers requests until the connection ends.
func (s *session) serve() {
	lines := bufio.NewReaderSize(s.conn, maxRequestBytes)
	for {
		line, err := lines.ReadSlice('\n')
		if err != nil {
			return
		}
		// A recorder that has asked again no longer wants the earlier answer.
		if waiting, _ := lines.Peek(lines.Buffered()); bytes.IndexByte(waiting, '\n') >= 0 {
			continue
		}
		if r, ok := parseRequest(string(line[:len(line)-1])); ok {
			s.answer(r)
		}
	}
}

type request struct {
	minimize   bool
	generation uint64
	detail     Detail
	anonymize  bool
	timeout    time.Duration // for each provider
	skip       []string
}

// parseRequest reads a line from the recorder. It passes over the requests and options of later releases.
func parseRequest(line string) (request, bool) {
	fields := strings.Split(line, " ")
	if len(fields) < 2 || fields[0] != "dump" && fields[0] != "minimize" {
		return request{}, false
	}
	generation, err := strconv.ParseUint(fields[1], 10, 64)
	r := request{minimize: fields[0] == "minimize", generation: generation, detail: Light, timeout: defaultTimeout}
	for _, option := range fields[2:] {
		switch key, value, _ := strings.Cut(option, "="); key {
		case "detail":
			if level := slices.Index(detailNames[:], value); level >= 0 {
				r.detail = Detail(level)
			}
		case "anonymize":
			r.anonymize = value == "1"
		case "timeout":
			if milliseconds, err := strconv.ParseUint(value, 10, 32); err == nil {
				r.timeout = time.Duration(milliseconds) * time.Millisecond
			}
		case "skip":
			name, _ := wire.Unescape(value)
			r.skip = append(r.skip, name)
		}
	}
	return r, err == nil
}

func (s *session) answer(r request) {
	ctx, cancel := context.WithTimeout(s.ctx, r.timeout)
	defer cancel()
	collections.flush()
	s.outbox.reportDropped()
	s.reply(wire.Line{}.Begin("answer").Uint(r.generation).End())
	if r.minimize {
		runAll(ctx, hooks.snapshot(), r, s.reply)
		runtime.GC() // a sync.Pool lets go at the second collection
		debug.FreeOSMemory()
		collections.flush()
	} else {
		// The runtime goes first, before the other providers disturb the heap.
		runAll(ctx, []*registration{runtimeClasses}, r, s.reply)
		rest := providers.snapshot()
		if r.detail == Detailed {
			rest = append(rest, runtimeProfile)
		}
		runAll(ctx, rest, r, s.reply)
	}
	s.reply(wire.Line("done\n"))
}

// reply sends a part of an answer. It waits for the recorder, so that answers never pile up in memory.
func (s *session) reply(records wire.Line) {
	if drained := s.outbox.send(records); drained != nil {
		<-drained
	}
}
