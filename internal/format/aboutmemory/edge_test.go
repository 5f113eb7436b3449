package aboutmemory

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/analysis/anonymize"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
)

// rows spells out each node as "size [unit] [view] [entries]".
func (o opened) rows() map[string]string {
	rows := map[string]string{}
	for _, node := range o.graph.Nodes {
		words := []string{"?"}
		if size, known := node.Size.Get(); known {
			words[0] = fmt.Sprint(size)
		}
		if node.Unit != "" {
			words = append(words, node.Unit)
		} else if node.View {
			words = append(words, "view")
		}
		for _, entry := range node.Entries {
			if entry.Name == ownership.InvalidEntry {
				words = append(words, "!")
			} else {
				words = append(words, fmt.Sprintf("[%d]", entry.Number))
			}
		}
		rows[node.Path] = strings.Join(words, " ")
	}
	return rows
}

func (o opened) check(t *testing.T, want map[string]string, complaint string) {
	t.Helper()
	if got := o.rows(); !maps.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	if got := o.complaints(); !strings.Contains(got, complaint) || complaint == "" && got != "" {
		t.Errorf("got the complaints %q, want %q", got, complaint)
	}
}

// Where about:memory loads a file, the sizes are its own.
func TestEdgeCases(t *testing.T) {
	usual := map[string]string{"explicit": "1000", "explicit/cache": "600", Unclassified: "400", HeapAllocated: "1000 view"}
	and := func(more map[string]string) map[string]string {
		maps.Copy(more, usual)
		return more
	}
	accented := map[string]string{"explicit": "10", "explicit/café": "5", `explicit/café/a\b`: "5", Unclassified: "5", HeapAllocated: "10 view"}
	for name, c := range map[string]struct {
		want      map[string]string
		complaint string
	}{
		"minimal.json":              {want: and(map[string]string{"resident": "4096 view"})},
		"extra-fields.json":         {want: usual},
		"gzip-without-suffix.json":  {want: and(map[string]string{"resident": "4096 view"})},
		"no-description.json":       {want: usual},
		"no-usable-size-flag.json":  {want: usual},
		"no-version.json":           {want: usual},
		"no-reports.json":           {},
		"non-ascii.json":            {want: accented},
		"non-ascii.json.gz":         {want: accented},
		"non-ascii-escaped.json.gz": {want: accented},
		"usable-size-false.json":    {usual, "cannot measure heap blocks"},
		"redundant.json":            {want: and(map[string]string{"redundant": "9 view", "redundant/x": "9 view"})},
		"big.json":                  {want: map[string]string{"x": "9007199254740993 view"}},
		"one-record.json":           {want: map[string]string{"x": "1 view"}},
		"duplicates.json": {want: map[string]string{
			"explicit": "103", "explicit/a": "12 [3]", "explicit/m": "7 [2]", Unclassified: "84", HeapAllocated: "100 view"}},
		"negative.json": {map[string]string{
			"explicit": "1200", "explicit/a": "1500 !", "explicit/b": "200", Unclassified: "-500 !", HeapAllocated: "1000 view"},
			`"explicit/heap-unclassified" is negative`},
		"no-heap-allocated.json": {map[string]string{"explicit": "600", "explicit/cache": "600"}, "no heap-allocated"},
		"own-unclassified.json":  {want: map[string]string{"explicit": "12", "explicit/a": "5", Unclassified: "7", HeapAllocated: "100 view"}},
		"leaf-and-parent.json": {want: map[string]string{
			"explicit": "10", "explicit/a": "8", "explicit/a/<unspecified>": "5", "explicit/a/b": "1", "explicit/a/c": "2",
			Unclassified: "2", HeapAllocated: "10 view"}},
		"leaf-and-parent-one-child.json": {want: map[string]string{
			"explicit": "10", "explicit/a": "6", "explicit/a/<unspecified>": "5", "explicit/a/b": "1", Unclassified: "4", HeapAllocated: "10 view"}},
		"single-and-tree.json":        {want: map[string]string{"t": "1 view", "t/a": "1 view", "t (value)": "5 view"}},
		"string-amount.json":          {want: map[string]string{"t": "42 view", "t/a": "12 view", "t/b": "30 view"}},
		"root-named-constructor.json": {want: map[string]string{"constructor": "1 view", "constructor/a": "1 view"}},
		"units.json":                  {want: map[string]string{"count": "1234 count", "total": "1234 cumulative-count", "share": "1234 hundredths-of-percent"}},
		"units-4.json":                {map[string]string{"t": "1 unknown !"}, "no known unit"},
		"mixed-units.json":            {map[string]string{"t": "? view", "t/a": "1 view", "t/b": "1 count"}, "different units"},
		"explicit-kind-other.json":    {map[string]string{"explicit": "1 view", "explicit/a": "1 view !"}, "left out of explicit"},
		"explicit-units-count.json":   {map[string]string{"explicit": "1 count", "explicit/a": "1 count !"}, "left out of explicit"},
	} {
		t.Run(name, func(t *testing.T) { open(t, content(t, "testdata/"+name)).check(t, c.want, c.complaint) })
	}
}

func fields(path string, kind int, amount any) string {
	return fmt.Sprintf(`"path":%q,"kind":%d,"units":0,"amount":%v`, path, kind, amount)
}

func TestAmountBeyondSixtyFourBitsSpoilsOnlyItsRecord(t *testing.T) {
	o := open(t, report(fields("explicit/a", 0, "18446744073468309504"), fields("explicit/b", 0, 7), fields(HeapAllocated, 2, 0), fields(resident, 2, -5)))
	o.check(t, map[string]string{
		"explicit": "7", "explicit/a": "? !", "explicit/b": "7", Unclassified: "0", HeapAllocated: "0 view", resident: "-5 view !",
	}, "impossible amount 18446744073468309504")
	if got := o.Dumps[0].Footprint; got != 7 {
		t.Errorf("the total is %d", got)
	}
}

func TestStrayRecordIsNotAddedToExplicit(t *testing.T) {
	open(t, report(fields("explicit/a", 1, 5), fields("explicit/b", 2, 100), fields(HeapAllocated, 2, 5))).check(t, map[string]string{
		"explicit": "5", "explicit/a": "5", "explicit/b": "100 view !", Unclassified: "0", HeapAllocated: "5 view",
	}, "left out of explicit")
}

func TestOurOwnSpecialPathsMeanNothingInAReport(t *testing.T) {
	o := open(t, report(fields("global/a", 2, 5), fields("tracing/a", 2, 6)))
	o.check(t, map[string]string{"global": "5 view", "global/a": "5 view", "tracing": "6 view", "tracing/a": "6 view"}, "")
	if proc := o.node("global/a").Proc; proc != 1 {
		t.Errorf("global/a belongs to proc %d", proc)
	}
}

// A report-based tool once showed 137 MB where the system showed 2.7 GB.
func TestTheGapToTheSystemsMetricIsARow(t *testing.T) {
	o := open(t, report(fields("explicit/a", 1, 137), fields(HeapAllocated, 2, 137), fields(resident, 2, 2700)))
	got := map[string]int64{}
	for _, row := range ledger.Analyze(o.dump).Rows(0) {
		got[row.Path] = row.Bytes
	}
	if want := (map[string]int64{"malloc/explicit/a": 137, "anonymous/(unattributed)": 2563}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if !strings.Contains(o.Info.StandIn, "Firefox's resident,") {
		t.Errorf("the metric is named %q", o.Info.StandIn)
	}
}

func TestAnonymizingHidesWhatPagesPutIntoPaths(t *testing.T) {
	o := open(t, report(
		fields(`explicit/window-objects/top(https:\\secret.de\a, id=4)/js-zone(0x1)/strings/string(length=6, copies=1, "secret")/gc-heap`, 0, 5),
		fields(`explicit/workers/workers(secret)/worker(secret.js, 0x1)/a`, 0, 5),
		fields(`explicit/network/cache2/disk-storage(O^partitionKey=%28https%2Csecret.de%29,)`, 1, 5),
		fields(`explicit/window-objects/top(file:\\\home\secret\a.html, id=5)/dom`, 1, 5)))
	for _, node := range anonymize.New(anonymize.Options{Anonymize: true}).Dump(o.dump).Processes[0].Nodes {
		if strings.Contains(node.Path, "secret") || !model.Under(node.Path, Explicit) {
			t.Errorf("got %s", node.Path)
		}
	}
}

func TestCrashReportWithAVersionOfItsOwn(t *testing.T) {
	crash := fmt.Sprintf(`{"version":"153.0","stack":%q,"memory_report":%s,"version":"153.0","reports":[1]}`,
		strings.Repeat("x", 1<<16), report(fields("x", 2, 1)))
	open(t, []byte(crash)).check(t, map[string]string{"x": "1 view"}, "")
}

func TestCutReportKeepsItsWholeRecords(t *testing.T) {
	whole := report(fields("a", 2, 1), fields("b", 2, 2))
	o := open(t, whole[:len(whole)-8])
	o.check(t, map[string]string{"a": "1 view"}, "unfinished or cut")
	if o.Complete() {
		t.Error("it counts as complete")
	}
}

// endless repeats a byte.
type endless byte

func (e endless) Read(into []byte) (int, error) {
	for i := range into {
		into[i] = byte(e)
	}
	return len(into), nil
}

func TestRefusals(t *testing.T) {
	whole := report(fields("a", 2, 1))
	for want, input := range map[string]io.Reader{
		"unfinished":              bytes.NewReader(content(t, "testdata/abandoned.json.gz")),
		"version 2":               bytes.NewReader(content(t, "testdata/version-2.json")),
		"no memory report":        strings.NewReader(`{"version":1,"reports":[{"title":"sales"}]}`),
		`no list "reports"`:       strings.NewReader(`{"version":1,"hasMozMallocUsableSize":true}`),
		"more follows":            bytes.NewReader(append(whole, whole...)),
		"not valid JSON at byte":  bytes.NewReader(bytes.Replace(whole, []byte("]"), []byte("}"), 1)),
		`wrong type at "/reports`: bytes.NewReader(report(`"path":7`)),
		"lacks its path":          bytes.NewReader(report(`"amount":7`)),
		"256 elements":            bytes.NewReader(report(fields(strings.Repeat("a/", maxDepth), 2, 1))),
		"limit of 16 MiB":         bytes.NewReader(report(`"path":"` + strings.Repeat("x", maxRecordBytes) + `"`)),
		"16 MiB for one value":    io.MultiReader(bytes.NewReader(whole[:len(whole)-12]), strings.NewReader(`x":"`), endless('x')),
	} {
		if _, err := Read(input); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzRead also checks that whatever is read has a ledger that adds up, and can be
// written as a file that draws no refusal.
func FuzzRead(f *testing.F) {
	names, _ := filepath.Glob("testdata/*.json*")
	for _, name := range names {
		f.Add(content(f, name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := Read(bytes.NewReader(data)); err != nil {
			return
		}
		o := open(t, data)
		analyzed := ledger.Analyze(o.dump)
		for i := range o.dump.Processes {
			var sum int64
			for _, row := range analyzed.Rows(i) {
				sum += row.Bytes
			}
			if want := analyzed.Footprint.Shares[i].Bytes().OrZero(); sum != want {
				t.Errorf("the ledger adds up to %d, want %d", sum, want)
			}
		}
		var written bytes.Buffer
		err := Write(&written, Convert(o.Recording, o.dump))
		if _, readErr := Read(&written); errors.Join(err, readErr) != nil && !errors.As(readErr, new(limitError)) {
			t.Error(err, readErr)
		}
	})
}
