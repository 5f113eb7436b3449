package heapdump

import (
	"cmp"
	"context"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/heapdump/peers"
)

func nodeSnapshot(t *testing.T) string {
	testenv.Program(t, "node")
	return shared(t, "known.heapsnapshot", func(path string) error { return peers.Run(peers.KnownSnapshot(1000, path)) })
}

// pageSnapshots returns a page's heap before and after it leaks 25 dialogs.
func pageSnapshots(t *testing.T) (before, after string) {
	node, chromium := testenv.Program(t, "node"), testenv.Program(t, "chromium")
	before = filepath.Join(scratch, "before.heapsnapshot")
	return before, shared(t, "after.heapsnapshot", func(path string) error {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
		defer cancel()
		command := exec.CommandContext(ctx, node, testenv.Repo("test", "heapdump", "page.mjs"), chromium, scratch, before, path)
		command.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + scratch}
		return peers.Run(command)
	})
}

func TestEveryFigureAgreesWithDevTools(t *testing.T) {
	t.Parallel()
	devTools, err := peers.DevTools()
	if err != nil {
		testenv.Unavailable(t, "%v", err)
	}
	t.Run("Node", func(t *testing.T) { compareWithDevTools(t, devTools, nodeSnapshot(t)) })
	t.Run("Chromium", func(t *testing.T) {
		_, after := pageSnapshots(t)
		compareWithDevTools(t, devTools, after)
	})
}

func compareWithDevTools(t *testing.T, devTools []string, snapshot string) {
	theirs := oracle(t, devTools, snapshot, "200", "[^]*")
	summary := rows(t, "summary", snapshot)[0]
	expect(t, "totals", spell(summary.Objects, summary.References, summary.Bytes), strings.Join(theirs["summary"][0], " "))

	classes := map[string]row{}
	for _, class := range rows(t, "classes", snapshot) {
		classes[class.Class] = class
	}
	for _, fields := range theirs["class"] {
		// DevTools divides plain objects by their properties.
		if name := fields[0]; len(fields) == 3 && name != "Object" && !strings.HasPrefix(name, "{") {
			expect(t, "class "+name, spell(classes[name].Count, classes[name].Shallow), spell(fields[1], fields[2]))
		}
	}

	objects := map[string]row{}
	for _, object := range rows(t, "objects", snapshot) {
		objects[strconv.FormatUint(object.ID, 10)] = object
	}
	compared := 0
	for _, fields := range append(theirs["top"], theirs["object"]...) {
		// Ours has a top above V8's root, which holds the global objects too.
		if got := objects[fields[0]]; fields[0] != "1" && got.Reach != "weak" && got.Reach != "unreachable" {
			expect(t, got.Name+" @"+fields[0], spell(got.Shallow, got.Retained), spell(fields[2], fields[3]))
			compared++
		}
	}
	if compared < 500 {
		t.Errorf("only %d objects were compared", compared)
	}

	contexts := map[string]int64{}
	for _, context := range rows(t, "native-contexts", snapshot) {
		contexts[cmp.Or(strings.TrimPrefix(strconv.FormatUint(context.ID, 10), "0"), context.Context)] = context.Bytes
	}
	expect(t, "contexts", len(contexts), len(theirs["context"]))
	for _, fields := range theirs["context"] {
		expect(t, "context "+fields[0], spell(contexts[fields[0]]), fields[1])
	}
}

func TestAPagesLeakedDialogsAreFound(t *testing.T) {
	t.Parallel()
	before, after := pageSnapshots(t)
	expect(t, "findings before the leak", len(rows(t, "findings", before)), 0)
	findings := rows(t, "findings", after)
	if len(findings) != 1 || findings[0].Kind != "detached-dom" || findings[0].Count != 50 || findings[0].Bytes < 25*100_000 {
		t.Fatalf("the findings are %+v", findings)
	}
	report := heap(t, after)
	expectReport(t, report, "50 DOM nodes are in no document", "captured closedDialogs Array", "by native context")
	expect(t, "an attribute is shown", strings.Contains(report+heap(t, after, "--table", "objects", "--format", "csv"), "secret-id"), false)

	expectReport(t, heap(t, before, after), "V8 heap grew by", "captured closedDialogs Array")
	expectReport(t, run(t, nil, "diff", before, after).stdout, "V8 heap grew by", "captured closedDialogs Array")
	expectReport(t, run(t, nil, "diff", before, after, "--table", "ledger").stderr, "use classes or objects")
	expect(t, "new dialogs", len(rows(t, "objects", before, after, "--class", "^Detached <div>$")), 25)
	expect(t, "new dialogs by class", rows(t, "classes", before, after, "--class", "^Detached <div>$")[0].NewCount, 25)
	expectReport(t, heap(t, nodeSnapshot(t), after), "not of one process")
}

func TestStringsAppearOnlyOnRequest(t *testing.T) {
	t.Parallel()
	for _, dump := range []string{javaDump(t, 1000), nodeSnapshot(t)} {
		var secret string
		for _, object := range rows(t, "objects", dump, "--strings", "--class", `^(java\.lang\.String|\(string\))$`) {
			if object.Text != nil && *object.Text == "name-1234" {
				secret = strconv.FormatUint(object.ID, 10)
			}
		}
		expectReport(t, heap(t, dump, "--object", secret, "--strings"), `"name-1234"`)

		said := heap(t, dump) + heap(t, dump, "--object", secret)
		for _, table := range []string{"retainers", "classes", "objects", "dominators", "roots", "duplicates", "unreachable"} {
			said += heap(t, dump, "--table", table, "--format", "csv")
		}
		for _, table := range []string{"path", "fields", "referrers"} {
			said += heap(t, dump, "--object", secret, "--table", table, "--format", "json")
		}
		expect(t, "a string of "+filepath.Base(dump)+" is shown", strings.Contains(said, "name-1"), false)
	}
}

func TestASymbolsDescriptionIsNoNameOfAField(t *testing.T) {
	t.Parallel()
	snapshot := filepath.Join(t.TempDir(), "symbol.heapsnapshot")
	must(t, peers.Run(exec.Command(testenv.Program(t, "env"), "-i", testenv.Program(t, "node"), "-e",
		`globalThis[Symbol("top" + "secret")] = new Array(2e6).fill(3); require("v8").writeHeapSnapshot(process.argv[1])`, snapshot)))
	answer := heap(t, snapshot)
	expectReport(t, answer, ".<symbol>")
	expect(t, "the description is shown", strings.Contains(answer, "topsecret"), false)
}
