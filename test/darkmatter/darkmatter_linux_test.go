package darkmatter

import (
	"fmt"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

const exact = "--heap-interval 0"

func TestUnreportedAndTwiceReportedSitesAreNamedExactly(t *testing.T) {
	file, dump := recordShop(t, exact, "twice")
	stacks := harness.Table(t, file, "stacks")
	for function, want := range map[string]string{
		"open_sessions": fmt.Sprint(sessionBytes, " in 3000, reported 0 by "),
		"load_images":   fmt.Sprint(imageBytes, " in 20000, reported 1 by cache/images"),
		"load_fonts":    fmt.Sprint(fontBytes, " in 50, reported 2 by cache/fonts; layout/glyphs"),
	} {
		row := from(stacks, function).One(t)
		if got := fmt.Sprint(row["live_bytes"], " in ", row["live_count"], ", reported ", row["reported"], " by ", row.Text("reporters")); got != want {
			t.Errorf("%s: got %s, want %s", function, got, want)
		}
	}

	unreported, twice, _ := strings.Cut(darkMatterOf(t, file), "blocks reported twice")
	harness.Says(t, unreported, "open_sessions")
	harness.Says(t, twice, "by cache/fonts; layout/glyphs")
	harness.Says(t, twice, "load_fonts")
	harness.Says(t, twice, ": the unreported bytes less those reported twice.")
	if strings.Contains(unreported, "load_") {
		t.Errorf("reported sites are among the unreported:\n%s", unreported)
	}

	if got := harness.Table(t, file, "stacks", "--reported", "2").One(t); got.Int("live_bytes") != fontBytes {
		t.Errorf("--reported 2 gives %v", got)
	}
	harness.Says(t, harness.Memcensus(t, "report", file, "--reported", "1").Stdout, "by cache/images")

	stacks = harness.Table(t, file, "stacks", "--at", dump, "--heap-name", "malloc")
	explained := stacks.Sum("live_bytes") - stacks.Where("reported", 1).Sum("live_bytes") - 2*fontBytes
	if row := unattributed(t, file, dump); row != explained {
		t.Errorf("the ledger leaves %d bytes unattributed, and the stacks explain %d", row, explained)
	}
	harness.CheckSums(t, file)
}

func TestUnreportedBytesAreTheLedgersUnattributedRow(t *testing.T) {
	file, dump := recordShop(t, exact)
	stacks := harness.Table(t, file, "stacks", "--at", dump, "--heap-name", "malloc")
	// In its first answer the client starts a thread, for which libc allocates.
	unreported, young := stacks.Where("reported", 0).Sum("live_bytes"), stacks.Where("reported", nil).Sum("live_bytes")
	if row := unattributed(t, file, dump); row != unreported+young || unreported < sessionBytes || young > 1024 {
		t.Errorf("the ledger leaves %d bytes unattributed; %d are unreported and %d unchecked", row, unreported, young)
	}
	harness.Says(t, darkMatterOf(t, file), ": the unreported bytes.")

	// Of 1,000 rows, half are freed and a quarter reported.
	rows := from(stacks, "read_rows")
	got := [...]int64{rows.Sum("total_bytes"), rows.Sum("total_count"), rows.Where("reported", 0).Sum("live_bytes"), rows.Where("reported", 1).Sum("live_bytes")}
	if want := [...]int64{1000 * rowBytes, 1000, 250 * rowBytes, 250 * rowBytes}; got != want {
		t.Errorf("the site's total, its count, and its unreported and reported bytes are %d, want %d", got, want)
	}
}

func TestAProviderMayFillManyNodesInTurn(t *testing.T) {
	file, dump := recordShop(t, exact, "sessions")
	sessions := from(harness.Table(t, file, "stacks", "--at", dump), "open_sessions")
	if once := sessions.Where("reported", 1).Where("live_count", 4); len(once) != 750 || len(sessions) != 750 {
		t.Errorf("the site has %d rows, and %d of them are four blocks reported once; want 750", len(sessions), len(once))
	}
	sessions.Where("reporters", "sessions/749").One(t)
}

func TestSamplingFindsTheSameSites(t *testing.T) {
	// The sessions' bytes are then known to 1.3%, so the margins are many standard errors.
	file, dump := recordShop(t, "--heap-interval 2K", "twice")
	stacks := harness.Table(t, file, "stacks", "--at", dump)
	harness.Near(t, "the unreported site", from(stacks, "open_sessions").Where("reported", 0).One(t).Int("live_bytes"), sessionBytes, 10)
	harness.Near(t, "the reported site", from(stacks, "load_images").Where("reported", 1).One(t).Int("live_bytes"), imageBytes, 10)
	harness.Near(t, "the site reported twice", from(stacks, "load_fonts").Where("reported", 2).One(t).Int("live_bytes"), fontBytes, 10)
	harness.Near(t, "the unattributed row", unattributed(t, file, dump)+fontBytes, stacks.Where("reported", 0).Sum("live_bytes"), 10)
	harness.Says(t, darkMatterOf(t, file), ": ~")
}

func TestDarkMatterIsFoundWhenTheHeapPeakedElsewhere(t *testing.T) {
	file, _ := recordShop(t, exact, "spike")
	if peak := from(harness.Table(t, file, "stacks"), "spike").One(t); peak.Int("live_bytes") != 200*harness.MiB {
		t.Errorf("the peak is not the spike's: %v", peak)
	}
	harness.Says(t, darkMatterOf(t, file), "open_sessions")
	for _, at := range []string{"peak", "last"} {
		if row := from(harness.Table(t, file, "stacks", "--reported", "0", "--at", at), "open_sessions").One(t); row.Int("live_bytes") != sessionBytes {
			t.Errorf("--at %s gives %v", at, row)
		}
	}
	if len(harness.Table(t, file, "stacks", "--reported", "0", "--at", "first")) == 0 {
		t.Error("--at first gives nothing")
	}
}

func TestBlocksThatChangeHandsDuringTheAnswerGetNoVerdict(t *testing.T) {
	file, dump := recordShop(t, exact, "race")
	stacks := harness.Table(t, file, "stacks", "--at", dump)
	receipts, carts := from(stacks, "print_receipts"), from(stacks, "open_carts")
	if receipts.Where("reported", nil).Sum("live_bytes") != cartBytes || receipts.Sum("live_bytes") != cartBytes || carts.Sum("live_bytes") != 0 {
		t.Errorf("got the receipts %v and the carts %v", receipts, carts)
	}
	if missing := harness.Table(t, file, "processes", "--at", dump).One(t).Text("missing"); missing != "" {
		t.Errorf("a race is blamed on the provider: %s", missing)
	}
}

func TestAChildsInheritedBlocksAreClaimedButNotItsDarkMatter(t *testing.T) {
	file, dump := recordShop(t, exact, "fork")
	child := int(harness.Table(t, file, "processes", "--at", dump).Where("type", "shop").One(t).Int("pid"))
	stacks := harness.Table(t, file, "stacks", "--at", dump)
	if sessions := from(stacks, "open_sessions").Where("pid", child).Where("reported", 0); sessions.Sum("live_bytes") != sessionBytes {
		t.Errorf("the child's own site gives %v", sessions)
	}
	if images := from(stacks, "load_images").One(t); images["reported"] != nil || images.Int("pid") == int64(child) {
		t.Errorf("the parent, which is no client, has %v", images)
	}
	live := harness.Table(t, file, "ledger", "--at", dump).Where("pid", child).Under("malloc/live")
	harness.Near(t, "the child's live bytes", live.Sum("bytes"), imageBytes+fontBytes+sessionBytes, 1)
	harness.Near(t, "their unattributed part", live.Under("malloc/live/(unattributed)").Sum("bytes"), sessionBytes, 1)
}

func TestMistakesOfProvidersAreExplained(t *testing.T) {
	file, dump := recordShop(t, exact, "stray", "unnamed")
	harness.Says(t, darkMatterOf(t, file), "11.4 MiB below the unreported bytes: providers count bytes whose blocks they do not name")
	harness.Says(t, harness.Table(t, file, "processes", "--at", dump).One(t).Text("missing"), "providers named 1 address at which no live block starts")
}

func TestWithoutNamedBlocksNothingIsCalledUnreported(t *testing.T) {
	file, _ := recordShop(t, exact, "silent")
	stacks, answer := harness.Table(t, file, "stacks", "--at", "all"), harness.Memcensus(t, "report", file).Stdout
	if len(stacks) == 0 || len(stacks.Where("reported", nil)) != len(stacks) || strings.Contains(answer, "Dark matter") {
		t.Errorf("got the stacks %v and the answer\n%s", stacks, answer)
	}
	for times, want := range map[string]struct {
		code int
		text string
	}{"0": {1, "providers that name their blocks"}, "3": {2, "use 0 for none"}} {
		result := harness.Try(t, harness.Command(t, "report", file, "--reported", times))
		harness.Says(t, result.Stderr, want.text)
		if result.Code() != want.code {
			t.Errorf("--reported %s exits with %d, want %d", times, result.Code(), want.code)
		}
	}
}

func TestAnonymizingHidesTheReporters(t *testing.T) {
	file, _ := recordShop(t, exact+" --anonymize", "twice")
	if row := harness.Table(t, file, "stacks", "--reported", "2").One(t); row.Int("live_bytes") != fontBytes || strings.Contains(row.Text("reporters"), "glyphs") {
		t.Errorf("got %v", row)
	}
}

func TestFirefoxsFilesGetTheSameAnswer(t *testing.T) {
	t.Parallel()
	file := testenv.Shared(t, "firefox/public/script-diff-dark-matter1.json")
	section := darkMatterOf(t, file)
	harness.Says(t, section, "92.1 KiB of 104 KiB is unreported")
	harness.Says(t, section, "1.12 KiB 100% blocks reported twice")
	if bytes := harness.Table(t, file, "stacks", "--reported", "0").Sum("live_bytes"); bytes != 94_335 {
		t.Errorf("%d bytes are unreported, want 94,335", bytes)
	}
}
