package client

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

const greeting = "memcensus 1 type=worker\n"

type fakeHost struct {
	source.Host
	start  time.Time
	events []model.Event
}

func (h *fakeHost) Start() time.Time               { return h.start }
func (h *fakeHost) Event(_ int, event model.Event) { h.events = append(h.events, event) }

// outcome is all that the recorder makes of a stream, given one open request.
type outcome struct {
	model.Report
	blocks []source.NamedBlocks
	events []model.Event
	err    error // nil if the stream simply ended
}

func decode(stream string) outcome {
	host := &fakeHost{start: time.Now().Add(-time.Hour)}
	d := decoder{timeline: timeline{host: host}}
	a := d.await()
	o := outcome{err: d.run(strings.NewReader(stream)), events: host.events}
	if errors.Is(o.err, io.EOF) {
		o.err = nil
	}
	var problems problems
	good := new(providerHealth).review(a, true, false, &problems)
	o.Heaps = resolveHeaps(good, len(good) < len(a.sections), &problems)
	o.Nodes, o.Edges = buildGraph(good, len(good) < len(a.sections), &problems)
	o.Profiles = resolveProfiles(good, new(stackTable), &problems)
	o.blocks, o.Problems = namedBlocks(good), problems.all()
	return o
}

// answerOf returns a stream with a provider, named p0, p1, …, for each section.
// Semicolons stand for newlines.
func answerOf(sections ...string) string {
	stream := greeting + "answer 1\n"
	for i, records := range sections {
		stream += fmt.Sprintf("provider p%d\n%s\nok\n", i, strings.ReplaceAll(records, ";", "\n"))
	}
	return stream + "done\n"
}

func (o outcome) mentions(text string) bool {
	return slices.ContainsFunc(o.Problems, func(p model.Problem) bool { return strings.Contains(p.Text, text) })
}

func TestABadClaimCostsOnlyItsProvider(t *testing.T) {
	var entries strings.Builder
	for n := range maxEntries + 1 {
		fmt.Fprintf(&entries, ";number n%d 1 objects", n)
	}
	deep := strings.Repeat("a/", maxPathDepth-1) + "a"
	for want, records := range map[string]string{
		`"-1" where a whole number`:       "node a size=-1",
		`"18446744073709551616" where`:    "node a size=18446744073709551616",
		"add up to more than 256 TiB":     "node a size=281474976710655;node b size=2",
		"empty element":                   "node a//b size=1",
		"more than 63 elements":           "node b/" + deep,
		"longer than 4096 bytes":          "node " + strings.Repeat("a", maxPathBytes+1),
		"more than 64 entries":            "node a" + entries.String(),
		"more than 1000000 records":       "node a" + strings.Repeat(";weak", maxRecords),
		"more than 4000000 elements":      "node a" + strings.Repeat(";node "+deep, maxPathElements/maxPathDepth+1),
		`"global" is not a node`:          "node global size=1",
		"before any node":                 "from malloc",
		"lacks a field":                   "node a;number count 1",
		"two hexadecimal digits":          "node a%zz",
		`cannot be named "size"`:          "node a;number size 1 bytes",
		"past the last address":           "node a;range 18446744073709551615 2",
		`"2147483648" where`:              "node a;owns b importance=2147483648",
		"before any profile":              "frame f f.c 1",
		`"1" where a whole number from 0`: "profile lua;frame f f.c 1;sample 8 1 0 0 1",
		`"9" where a whole number from 0`: "profile lua;sample 8 1 9 1 ",
		"more than 512 frames":            "profile lua;frame f f.c 1;sample 8 1 0 0 0" + strings.Repeat(",0", maxStackDepth),
	} {
		o := decode(answerOf("node good size=1", records, "node also size=1"))
		if o.err != nil || len(o.Nodes) != 2 || len(o.Profiles) != 0 || len(o.Problems) != 1 || !o.mentions(`"p1" was refused`) || !o.mentions(want) {
			t.Errorf("%s: got %d nodes, %v and the error %v", want, len(o.Nodes), o.Problems, o.err)
		}
	}
}

func TestABrokenStreamEndsTheConnection(t *testing.T) {
	for want, stream := range map[string]string{
		"not the greeting":      "answer 1\n",
		"the name of a record":  greeting + "GET / HTTP/1.1\n",
		"longer than":           greeting + strings.Repeat("a", maxLineBytes),
		"belongs to no":         greeting + "answer 1\nnode a\n",
		"neither":               greeting + "answer 1\nprovider a\ndone\n",
		"inside another":        greeting + "answer 1\nanswer 1\n",
		"whole number":          greeting + "mark soon x\n",
		"more than 10000 prov":  greeting + "answer 1\n" + strings.Repeat("provider a\nok\n", maxProviders+1),
		"flooded the recorder ": greeting + strings.Repeat("future "+strings.Repeat("x", 8<<10)+"\n", maxStreamBytes>>13),
	} {
		if err := decode(stream).err; !errors.As(err, new(violation)) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", want, err)
		}
	}
}

func TestALaterVersionIsNotBlamedOnTheClient(t *testing.T) {
	if err := decode("memcensus 2\n").err; !errors.As(err, new(refusal)) || !strings.Contains(err.Error(), "upgrade memcensus") {
		t.Errorf("got %v", err)
	}
}

func TestUnknownRecordsAndOptionsArePassedOver(t *testing.T) {
	o := decode(answerOf("node a shade=blue size=5;block 4096 32;from malloc future=1") + "novelty 1 2\n")
	if o.err != nil || len(o.Problems) > 0 || len(o.Edges) != 1 || o.Nodes[0].Size != model.Known(5) {
		t.Errorf("got %+v", o)
	}
}

func TestAStaleAnswerIsThrownAwayButItsEventsAreKept(t *testing.T) {
	o := decode(greeting + "answer 7\nprovider p\nnode stale size=1\nmark 0 kept\nok\ndone\n" + answerOf("node fresh size=1")[len(greeting):])
	if o.err != nil || len(o.Nodes) != 1 || o.Nodes[0].Path != "fresh" || len(o.events) != 1 {
		t.Errorf("got %+v", o)
	}
}

func TestEventTimesStayWithinTheRecording(t *testing.T) {
	recent := time.Now().Add(-time.Minute).UnixMicro()
	events := decode(fmt.Sprintf("%smark 0 past\nmark %d future\nbegin 4 %d !a%%20b\nend 4 %d\nend 5 0\n",
		greeting, int64(maxMicroseconds), recent, recent+2_000_000)).events
	if len(events) != 3 || events[0].Time != 0 || events[1].Time.Round(time.Hour) != time.Hour {
		t.Fatalf("got %v", events)
	}
	span := events[2]
	if span.Name != "a b" || !span.Private || span.Time.Round(time.Minute) != 59*time.Minute || span.Duration.Round(time.Second) != 2*time.Second {
		t.Errorf("the span is %+v", span)
	}
}

func TestAFloodOfEventsIsCutAndCounted(t *testing.T) {
	events := decode(greeting + strings.Repeat("mark 0 x\n", 10*eventBurst)).events
	kept := len(events) - 1
	if want := fmt.Sprintf("(%d events were dropped)", 10*eventBurst-kept); kept < eventBurst || events[kept].Name != want {
		t.Errorf("kept %d events and then %q", kept, events[kept].Name)
	}
}

func TestAnonymizingKeepsAProvidersErrorOut(t *testing.T) {
	var problems problems
	a := &answer{sections: []*section{{provider: "db", failed: true, failure: "open /home/ada/db"}}}
	new(providerHealth).review(a, true, true, &problems)
	if got := problems.all(); len(got) != 1 || got[0].Text != `provider "db" failed` {
		t.Errorf("got %v", got)
	}
}

func TestOnlyFailuresInARowDisableAProvider(t *testing.T) {
	var health providerHealth
	for n, failed := range []bool{true, true, false, true, true, true} {
		if skip := health.skipOptions(); skip != "" {
			t.Fatalf("before answer %d the request has %q", n, skip)
		}
		health.review(&answer{sections: []*section{{provider: "my db", failed: failed}}}, true, false, new(problems))
	}
	if skip := health.skipOptions(); skip != " skip=my%20db" {
		t.Errorf("the request has %q", skip)
	}
	health.review(new(answer), true, false, new(problems))
	if len(health) > 0 {
		t.Errorf("a provider that has gone is remembered: %v", health)
	}
}

func FuzzDecoder(f *testing.F) {
	f.Add(answerOf("node a/!b%20c size=5;from go/heap;number n -1 objects;text t !x;range 4096 8", "node global/g;weak;node o;owns global/g importance=2 overridable=1"))
	f.Add(answerOf("segment 1 2 4096;node t size=9;owns shared_memory/1-2 importance=3", "node a/b;node c;owns a"))
	f.Add(answerOf("profile lua interval=64;frame f f.c 1;sample 8 2 4 1 0,0 cut=1;sample 1 1 0 0 "))
	f.Add(answerOf("heap a;part live objects;node a/live size=9", "heap b parent=a collected=1 usage=managed;part */x free;node b/c"))
	f.Add(greeting + "mark 1 a\nbegin 1 2 b\ngc 3 4 go\nend 1 5\ndropped 2\nanswer 1\nprovider p\nfailed timeout\ndone\n")
	f.Fuzz(func(t *testing.T, stream string) {
		o := decode(stream)
		nodes, owners := map[uint64]bool{}, map[uint64]bool{}
		for _, n := range o.Nodes {
			if nodes[n.ID] || n.ID != model.NodeID(n.Path) || n.Size.OrZero() < 0 || slices.Contains(strings.Split(n.Path, "/"), "") {
				t.Fatalf("a bad node got through: %+v", n)
			}
			nodes[n.ID] = true
		}
		for _, e := range o.Edges {
			if owners[e.Source] || !nodes[e.Source] || !nodes[e.Target] {
				t.Fatalf("a bad edge got through: %+v", e)
			}
			owners[e.Source] = true
		}
		for _, p := range o.Profiles {
			for _, s := range p.Samples {
				if s.LiveBytes() < 0 || s.LiveCount() < 0 || s.Stack == nil {
					t.Fatalf("a bad sample got through: %+v", s)
				}
			}
		}
		for _, e := range o.events {
			if e.Time < 0 || e.Duration < 0 {
				t.Fatalf("a bad event got through: %+v", e)
			}
		}
	})
}
