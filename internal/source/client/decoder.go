package client

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sync"
)

const protocolVersion = "1"

// violation is a break of the protocol after which the stream cannot be trusted.
type violation struct{ error }

// refusal is a client's reason for not talking to this recorder.
type refusal string

func (r refusal) Error() string { return string(r) }

// answer collects the reply to one request.
type answer struct {
	generation uint64
	sections   []*section // those that are complete
	open       *section
	used       usage
	done       chan struct{} // closed once the client has said so
}

// decoder reads one client's stream. Events go to the timeline as they come.
// Sections go to the awaited answer, and those of any other are thrown away.
type decoder struct {
	mu          sync.Mutex
	greeted     bool
	processType string
	timeline    timeline
	generation  uint64
	awaited     *answer
	receiving   bool // the stream is inside the awaited answer
	streamBytes int  // since the last request
}

// await starts a new generation, which makes all earlier ones stale.
func (d *decoder) await() *answer {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.generation++
	d.awaited = &answer{generation: d.generation, done: make(chan struct{})}
	d.receiving, d.streamBytes = false, 0
	return d.awaited
}

// stopAwaiting leaves the awaited answer to the caller, however far it got.
func (d *decoder) stopAwaiting() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.awaited, d.receiving = nil, false
}

// takeStatus returns the declared type, and the events lost since the last call.
func (d *decoder) takeStatus() (processType string, droppedEvents int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	droppedEvents, d.timeline.dropped = d.timeline.dropped, 0
	return d.processType, droppedEvents
}

// run reads until the stream ends, and returns why it did.
func (d *decoder) run(stream io.Reader) error {
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.timeline.close()
	}()
	lines := bufio.NewReaderSize(stream, maxLineBytes)
	for {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			return violation{fmt.Errorf("a line is longer than %d bytes", maxLineBytes)}
		}
		if err != nil {
			return err
		}
		if err := d.readLine(string(line[:len(line)-1])); err != nil {
			return err
		}
	}
}

func (d *decoder) readLine(line string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.streamBytes += len(line) + 1
	if d.streamBytes > maxStreamBytes {
		return violation{fmt.Errorf("it flooded the recorder with more than %d MiB after one request", maxStreamBytes>>20)}
	}
	r, ok := parseRecord(line)
	if !ok {
		return violation{errors.New("a line does not start with the name of a record")}
	}
	if !d.greeted {
		return d.readGreeting(&r)
	}
	switch r.verb {
	case "mark", "gc", "begin", "end", "dropped":
		d.timeline.read(&r)
	case "answer":
		generation := r.unsigned()
		if d.receiving {
			r.failf("an answer starts inside another")
		}
		d.receiving = d.awaited != nil && generation == d.awaited.generation
	default:
		if d.receiving {
			return d.readAnswer(&r)
		}
	}
	return asViolation(r.err)
}

func asViolation(err error) error {
	if err == nil {
		return nil
	}
	return violation{err}
}

func (d *decoder) readGreeting(r *record) error {
	if r.verb == "refused" {
		return refusal(r.name(r.field()))
	}
	if r.verb != "memcensus" {
		return violation{errors.New("its first line is not the greeting")}
	}
	if version := r.field(); r.err == nil && version != protocolVersion {
		return refusal(fmt.Sprintf("it speaks version %.8q of the protocol and this memcensus speaks version %s; upgrade memcensus",
			version, protocolVersion))
	}
	d.greeted, d.processType = true, r.name(r.option("type"))
	return asViolation(r.err)
}

func (d *decoder) readAnswer(r *record) error {
	a := d.awaited
	switch r.verb {
	case "provider", "done":
		switch {
		case a.open != nil:
			r.failf(`provider %q ends with neither "ok" nor "failed"`, a.open.provider)
		case r.verb == "done":
			close(a.done)
			d.awaited, d.receiving = nil, false
		case len(a.sections) == maxProviders:
			r.failf("an answer has more than %d providers", maxProviders)
		default:
			a.open = newSection(r.name(r.field()))
		}
	case "ok", "failed":
		a.closeSection(r)
	default:
		if a.open != nil {
			a.open.read(r, a.used)
			return nil
		}
		if r.verb == "node" || r.verb == "segment" || r.verb == "profile" {
			r.failf("its %q record belongs to no provider", r.verb)
		}
	}
	return asViolation(r.err)
}

func (a *answer) closeSection(r *record) {
	s := a.open
	if s == nil {
		r.failf("its %q record belongs to no provider", r.verb)
		return
	}
	if r.verb == "failed" {
		*s = section{provider: s.provider, failed: true, failure: publicText(r)}
	}
	a.sections, a.open = append(a.sections, s), nil
	a.used = a.used.plus(s.used)
}
