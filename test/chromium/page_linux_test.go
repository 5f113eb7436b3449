package chromium

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/analysis/webmemory"
	"github.com/memcensus/memcensus/test/harness"
)

// page runs `memcensus page`, with timeouts as long as a loaded machine needs.
func page(t *testing.T, url string, flags ...string) harness.Result {
	t.Helper()
	return harness.Memcensus(t, append([]string{"page", url, "--wait", "0", "--timeout", "50s", "--browser-timeout", "50s"}, flags...)...)
}

func contexts(t *testing.T, url string, flags ...string) (rows harness.Rows) {
	t.Helper()
	harness.Decode(t, page(t, url, append([]string{"--format", "json"}, flags...)...).Stdout, &rows)
	return rows
}

// of returns the rows of a type whose attributions have exactly these URLs.
func of(rows harness.Rows, kind string, urls ...string) (chosen harness.Rows) {
	for _, row := range rows {
		var named []string
		for _, attribution := range row["attribution"].([]any) {
			named = append(named, attribution.(map[string]any)["url"].(string))
		}
		if row["types"].([]any)[0] == kind && slices.Equal(slices.Sorted(slices.Values(named)), slices.Sorted(slices.Values(urls))) {
			chosen = append(chosen, row)
		}
	}
	return chosen
}

// checkHolds allows for the context itself, which an empty frame or worker also has.
func checkHolds(t *testing.T, row harness.Row, mebibytes int) {
	t.Helper()
	if extra := row.Int("bytes") - int64(mebibytes)*mib; extra < 0 || extra > mib/2 {
		t.Errorf("want a little over %d MiB in %v", mebibytes, row)
	}
}

func (tree *frameTree) checkEachContext(t *testing.T, rows harness.Rows) {
	t.Helper()
	top := of(rows, "JavaScript", tree.Page.URL).One(t)
	for _, n := range tree.nodes {
		row := of(rows, "JavaScript", n.URL).One(t)
		checkHolds(t, row, n.ArrayMiB+n.BufferMiB)
		attribution := row["attribution"].([]any)[0].(map[string]any)
		container, _ := attribution["container"].(map[string]any)
		if (attribution["scope"] == "Window") != (n.Kind == "frame") || harness.Row(container).Text("id") != n.ID || harness.Row(container).Text("src") != n.Src {
			t.Errorf("%s is described as %v", n.URL, attribution)
		}
		if row.Int("pid") == 0 || (row.Int("pid") != top.Int("pid")) != n.OtherProcess {
			t.Errorf("%s is in process %v, and the top frame in %v", n.URL, row["pid"], top["pid"])
		}
	}
	if canvas := of(rows, "Canvas", tree.Page.URL).One(t); canvas.Int("bytes") != mib {
		t.Errorf("a canvas of 512×512 is %v", canvas)
	}
	for _, kind := range []string{"DOM", "Shared"} {
		if row := of(rows, kind).Where("pid", int(top.Int("pid"))).One(t); row.Int("bytes") == 0 || row.Int("bytes") > 2*mib {
			t.Errorf("got %v", row)
		}
	}
}

func byAttribution(result webmemory.Result) map[string]int64 {
	entries := map[string]int64{}
	for _, entry := range result.Breakdown {
		key, _ := json.Marshal([]any{entry.Types, entry.Attribution})
		entries[string(key)] = entry.Bytes
	}
	return entries
}

// checkAgainstAPI compares with what the browser's API returned for the same page.
func checkAgainstAPI(t *testing.T, output string, browsers webmemory.Result) {
	t.Helper()
	var result webmemory.Result
	harness.Decode(t, output, &result)
	ours, theirs := byAttribution(result), byAttribution(browsers)
	if got, want := slices.Sorted(maps.Keys(ours)), slices.Sorted(maps.Keys(theirs)); !slices.Equal(got, want) || len(result.Breakdown) != len(browsers.Breakdown) {
		t.Fatalf("our entries:\n%s\nthe browser's:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	var sum int64
	for key, bytes := range ours {
		sum += bytes
		switch {
		case strings.HasSuffix(key, ",[]]"): // these belong to no frame
		case theirs[key] == 0 && bytes < 8*mib:
			t.Errorf("%s, in another process, has only %d bytes", key, bytes)
		case theirs[key] != 0:
			harness.Near(t, key, bytes, theirs[key], 5)
		}
	}
	if sum != result.Bytes || strings.Contains(output, "hidden") || strings.Contains(output, "port-child") {
		t.Errorf("the entries sum to %d in %s", sum, output)
	}
}

func TestAnIsolatedPageHasTheEntriesOfTheBrowsersAPI(t *testing.T) {
	t.Parallel()
	tree, file := serveFrameTree(t, true), filepath.Join(t.TempDir(), "page.census")
	const askBrowser = `await fetch("/said/api", {method: "POST", body: JSON.stringify(await performance.measureUserAgentSpecificMemory())})`
	output := page(t, tree.Page.URL, "--wait-for", heard(len(tree.nodes)), "--eval", askBrowser, "--as-page", "-o", file).Stdout
	var browsers webmemory.Result
	harness.Decode(t, tree.await(t, "api"), &browsers)
	checkAgainstAPI(t, output, browsers)

	rows := harness.Table(t, file, "contexts")
	tree.checkEachContext(t, rows)
	if top := of(rows, "JavaScript", tree.Page.URL).One(t); top.Text("method") != "api" {
		t.Errorf("got %v", top)
	} else if buffers := harness.Table(t, file, "ledger").Under("partition_alloc/array_buffer").One(t); buffers.Int("pid") != top.Int("pid") {
		t.Errorf("the saved ledger has the page's buffer in %v", buffers)
	}
	harness.CheckSums(t, file)
	harness.Says(t, harness.Memcensus(t, "report", file).Stdout, "12 frames and 3 workers")

	anonymized := filepath.Join(t.TempDir(), "anonymized.census")
	harness.Memcensus(t, "export", file, "--to", "census", "--anonymize", "-o", anonymized)
	if hidden := harness.Table(t, anonymized, "contexts"); hidden.Sum("bytes") != rows.Sum("bytes") || strings.Contains(fmt.Sprint(hidden), "hidden1") || strings.Contains(fmt.Sprint(hidden), "127.0") {
		t.Errorf("anonymized, the table is %v", hidden)
	}
}

// Here the browser's API plays no part, so it is an independent check.
func TestAnOrdinaryPageIsDividedAsTheAPIWouldDivideIt(t *testing.T) {
	t.Parallel()
	tree, file := serveFrameTree(t, false), filepath.Join(t.TempDir(), "page.census")
	checkAgainstAPI(t, page(t, tree.Page.URL, "--wait-for", heard(len(tree.nodes)), "--as-page", "-o", file).Stdout, tree.Isolated[0])
	rows := harness.Table(t, file, "contexts")
	tree.checkEachContext(t, rows)
	if len(rows.Where("method", "snapshot")) != len(rows)-1 || len(rows.Where("method", "pixels")) != 1 {
		t.Errorf("the methods are those of %v", rows)
	}
}

func TestFramesThatCannotBeToldApartShareAnEntry(t *testing.T) {
	t.Parallel()
	s := serve(t, map[string]string{
		"/":  `<canvas></canvas><iframe src="/a"></iframe><iframe src="OTHER-SITE/b"></iframe><script>` + hold(3) + "</script>",
		"/a": "<script>" + hold(5) + "</script>", "/b": "<script>" + hold(2) + "</script>",
	})
	result := page(t, s.Origin+"/", "--format", "json", "--max-snapshot", "6M")
	harness.Says(t, result.Stderr, "too much for a snapshot")
	var rows harness.Rows
	harness.Decode(t, result.Stdout, &rows)
	together, apart := of(rows, "JavaScript", s.Origin+"/", s.Origin+"/a").One(t), of(rows, "JavaScript", s.OtherSite+"/b").One(t)
	harness.Near(t, "the top frame's heap", together.Int("bytes"), 8*mib+mib/2, 6)
	checkHolds(t, apart, 2)
	if canvas := of(rows, "Canvas", s.Origin+"/").One(t); together.Text("method") != "isolate" || apart.Text("method") != "snapshot" || canvas["bytes"] != nil {
		t.Errorf("got %v", rows)
	}
}

func TestEachRoundRunsTheScriptAndShowsWhatItLeaks(t *testing.T) {
	t.Parallel()
	s := serve(t, map[string]string{
		"/":      `<script>alert("hello"); self.shared = new SharedWorker("/w.js"); self.kept = [];</script>`,
		"/w.js":  hold(4) + say("worker"),
		"/frame": "<script>" + hold(3) + "</script>",
	})
	script := filepath.Join(t.TempDir(), "leak.js")
	if err := os.WriteFile(script, []byte(`const frame = document.createElement("iframe");
		await new Promise(loaded => document.documentElement.append(Object.assign(frame, {src: "/frame", onload: loaded})));
		kept.push(frame.contentWindow.held);
		frame.remove();`), 0o600); err != nil {
		t.Fatal(err)
	}
	rows := contexts(t, s.Origin+"/", "--wait-for", heard(1), "--script", script, "--repeat", "2", "--mode", "default")
	for round := range 2 {
		checkHolds(t, of(rows.Where("dump", round), "Detached").One(t), 3*(round+1))
		worker := of(rows.Where("dump", round), "JavaScript", s.Origin+"/w.js").One(t)
		checkHolds(t, worker, 4)
		if worker["pid"] == nil || !strings.Contains(fmt.Sprint(worker), "SharedWorkerGlobalScope") {
			t.Errorf("got %v", worker)
		}
	}
}

func TestAFrameThatHangsOrCrashesIsNamedAndTheRestStands(t *testing.T) {
	t.Parallel()
	s := serve(t, map[string]string{
		"/":    `<iframe src="OTHER-SITE/die"></iframe><iframe sandbox="allow-scripts" src="/spin"></iframe><script>` + hold(2) + "</script>",
		"/die": "<script>onmessage = () => {" + hold(4096) + "}</script>",
		// A request that is never answered holds its thread as a loop would, and takes no CPU.
		"/spin": `<script>onmessage = () => { const request = new XMLHttpRequest(); request.open("GET", "/said/and-waits", false); request.send(); }</script>`,
	})
	const start = `frames[0].postMessage("", "*"); frames[1].postMessage("", "*"); while (await (await fetch("/count")).text() < 1);`
	// Its waits may add up to more than the harness allows.
	output, err := harness.Command(t, "page", s.Origin, "--format", "json", "--eval", start, "--wait", "3s", "--timeout", "50s", "--browser-timeout", "12s",
		"--", "--js-flags=--max-old-space-size=32").Output()
	if err != nil {
		t.Fatal(err)
	}
	var rows harness.Rows
	harness.Decode(t, string(output), &rows)
	checkHolds(t, of(rows, "JavaScript", s.Origin+"/").One(t), 2)
	for url, reason := range map[string]string{s.OtherSite + "/die": "crashed", s.Origin + "/spin": "hung"} {
		if row := of(rows, "JavaScript", url).One(t); row["bytes"] != nil || !strings.Contains(row.Text("missing"), reason) {
			t.Errorf("want no figure, because it has %s: %v", reason, row)
		}
	}
}

func TestWhatKeepsAPageFromBeingMeasuredGetsOneLine(t *testing.T) {
	t.Parallel()
	s, closed := serve(t, map[string]string{"/": "fine"}), closedPort(t)
	for _, c := range []struct {
		args []string
		says string
	}{
		{[]string{s.Origin, "--chromium", "/no/such/browser"}, "cannot run the browser /no/such/browser"},
		{[]string{s.Origin, "--chromium", "false"}, "ended without answering"},
		{[]string{closed}, "nothing listens on that port"},
		{[]string{s.Origin + "/absent"}, "status 404"},
		{[]string{s.Origin, "--eval", "nothing()"}, "the script failed: ReferenceError: nothing is not defined"},
		{[]string{s.Origin, "--script", "/no/such.js"}, "cannot read the script"},
	} {
		dir := harness.Dir(t)
		command := harness.Command(t, slices.Concat([]string{"page", "-o", filepath.Join(dir, "page.census")}, c.args, []string{"--", "--no-sandbox"})...)
		command.Env = append(os.Environ(), "TMPDIR="+dir)
		result := harness.Try(t, command)
		harness.Says(t, result.Stderr, c.says)
		if left, _ := os.ReadDir(dir); result.Code() != 1 || strings.Count(result.Stderr, "\n") != 1 || result.Stdout != "" || len(left) > 0 {
			t.Errorf("%v: status %d, and %v is left after:\n%s%s", c.args, result.Code(), left, result.Stdout, result.Stderr)
		}
	}
	command := harness.Command(t, "page", s.Origin)
	command.Env = []string{"PATH=" + t.TempDir()}
	harness.Says(t, harness.Try(t, command).Stderr, "found no Chromium or Chrome on the PATH")
}
