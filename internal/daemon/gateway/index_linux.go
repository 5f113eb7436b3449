package gateway

import (
	_ "embed"
	"fmt"
	"html"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/daemon/programs"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/store/archive"
	"github.com/memcensus/memcensus/internal/units"
)

//go:embed index.css
var indexStyle string

// maxLinks is how many of a program's recordings the page links to.
const maxLinks = 50

// index is the page that lists a host's programs. It uses no template, because that
// package keeps the linker from dropping unused methods, in the whole binary.
type index struct{ watcher *programs.Watcher }

func (x index) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy",
		"default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'")
	w.Header().Set("Cache-Control", "no-store")
	name, _ := os.Hostname()
	status, all := x.watcher.Status(), x.watcher.Programs()
	fmt.Fprintf(w, `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<link rel="icon" href="data:,"><title>%s · memcensus</title><style>%s</style><h1>%[1]s</h1>`,
		html.EscapeString(name), indexStyle)
	if len(all) == 0 {
		fmt.Fprint(w, "<p>None of the targets has run yet. Each appears here after its first dump.")
		return
	}
	fmt.Fprintf(w,
		"<p>Footprint <b>%s</b>. Recordings take %s.", units.Bytes(status.Footprint), units.Bytes(status.Archive.Bytes))
	fmt.Fprint(w, `<table><tr><th>Program<th class="number">Footprint<th class="wide"><th class="number wide">Processes<th>Recordings (UTC)`)
	for _, program := range all {
		title := html.EscapeString(text.Safe(program.Name))
		footprint := text.Size(program.Footprint)
		if last := len(program.Recordings) - 1; last >= 0 {
			title = fmt.Sprintf(`<a href="%s">%s</a>`, viewerPath(&program.Recordings[last]), title)
		}
		if len(program.PIDs) == 0 {
			footprint = "<i>not running</i>"
		}
		percent := 100 * program.Footprint.OrZero() / max(all[0].Footprint.OrZero(), 1)
		fmt.Fprintf(w, `<tr><td>%s<td class="number">%s<td class="wide bar"><div style="width:%d%%"></div><td class="number wide">%d<td>%s`,
			title, footprint, percent, len(program.PIDs), links(program.Recordings))
	}
	fmt.Fprint(w, "</table>")
}

// links returns the markup for a program's recordings. It shows the latest, or the latest of a kill,
// and folds the others away.
func links(entries []archive.Entry) string {
	entries = slices.Clone(entries)
	slices.Reverse(entries)
	rank := map[archive.Fate]int{archive.Killed: -1}
	slices.SortStableFunc(entries, func(a, b archive.Entry) int { return rank[a.Fate] - rank[b.Fate] })
	var lines []string
	for _, entry := range entries[:min(len(entries), maxLinks)] {
		lines = append(lines, fmt.Sprintf(`<a href="%s">%s</a> <span class="%s">%[3]s</span>`, viewerPath(&entry),
			entry.Start.UTC().Format("2006-01-02 15:04:05"), entry.Fate))
	}
	if len(lines) < 2 {
		return strings.Join(lines, "")
	}
	return fmt.Sprintf("%s<details><summary>%d more</summary>%s</details>", lines[0], len(lines)-1,
		strings.Join(lines[1:], "<br>"))
}
