package compat

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestAnOldClientIsUnderstood(t *testing.T) {
	eachFixture(t, "protocol.txt", func(t *testing.T, transcript string) {
		for _, way := range []string{"dial", "name", "slot 57", "slot 1017"} {
			t.Run(way, func(t *testing.T) {
				recording := replay(t, transcript, way)
				for asked, want := range readRows(t, strings.TrimSuffix(transcript, ".txt")+".jsonl") {
					checkHasRows(t, asked.table, harness.Table(t, recording, asked.table, "--at", asked.at), want)
				}
				if rows := harness.Table(t, recording, "nodes", "--at", "all").Under("index"); len(rows) > 0 {
					t.Errorf("a failed provider's nodes were kept: %v", rows)
				}
				harness.Says(t, harness.Table(t, recording, "processes")[0].Text("missing"), "the index is locked")
			})
		}
	})
}

// replay records a transcript's client, and checks that each of its requests came.
func replay(t *testing.T, transcript, way string) (recording string) {
	self, err := os.Executable()
	must(t, err)
	recording = filepath.Join(t.TempDir(), "client.census")
	command := exec.Command(self, transcript)
	if way == "dial" {
		command = harness.Command(t, "run", "-o", recording, "--", self, transcript)
	}
	command.Env = append(os.Environ(), clientVariable+"="+way)
	client := harness.Start(t, command)
	client.Line()
	if way == "dial" {
		harness.Memcensus(t, "ctl", "dump", "--minimize", "--recorder", client.PID())
	} else {
		harness.Memcensus(t, "snap", "-o", recording, "--minimize", client.PID())
	}
	awaited := map[string]bool{}
	for _, e := range parseTranscript(readFile(t, transcript))[1:] {
		awaited[e.request[0]] = true
	}
	for len(awaited) > 0 {
		answered := client.Line()
		delete(awaited, answered)
		if answered == "closed" {
			t.Fatalf("the recorder did not send %v as the transcript has it", awaited)
		}
	}
	if result := client.Finish(); result.Code() != 0 {
		t.Fatalf("%v\n%s", result.Status, result.Stderr)
	}
	return recording
}

func TestTheTranscriptsHoldEveryRecordOfTheProtocol(t *testing.T) {
	var transcripts string
	eachFixture(t, "protocol.txt", func(t *testing.T, path string) { transcripts += readFile(t, path) })
	// The records are in the specification's tables of records, and in the blocks that show a grammar.
	specification := readFile(t, testenv.Repo("docs/protocol.md"))
	var names []string
	for _, table := range regexp.MustCompile(`\| Record \| Meaning \|\n(\|.*\n)+`).FindAllString(specification, -1) {
		for _, match := range regexp.MustCompile("(?m)(?:^\\| |`, )`([a-z]+)(?: [A-Z][^`]*`|` \\|)").FindAllStringSubmatch(table, -1) {
			names = append(names, match[1])
		}
	}
	for _, match := range regexp.MustCompile(`(?m)^([a-z]+) (?:GENERATION|NAME)\b`).FindAllStringSubmatch(specification, -1) {
		names = append(names, match[1])
	}
	if len(names) < 15 {
		t.Fatalf("docs/protocol.md seems to have only the records %v", names)
	}
	for _, name := range names {
		if !regexp.MustCompile(`(?m)^(client|recorder) +` + name + `\b`).MatchString(transcripts) {
			t.Errorf("no transcript has the record %q; docs/compatibility.md says how to add one", name)
		}
	}
}
