package text

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/table/heaptable"
	"github.com/memcensus/memcensus/internal/units"
)

// The columns of a list of references: retained bytes, the field, the object.
const (
	linkSizeWidth = 10
	narrowestVia  = 12
	widestVia     = 28
)

// linkLine is a line in such a list. Any part may be empty.
type linkLine struct {
	size, via string
	object    heaptable.Object
	withID    bool
	comment   string // shown in place of an object
}

func lineOf(link heaptable.Link, withID bool) linkLine {
	via := link.Via
	if link.Strength != heapgraph.Strong {
		via += " (" + link.Strength.String() + ")"
	}
	return linkLine{size: units.Bytes(link.Retained), via: via, object: link.Object, withID: withID}
}

func drawLinks(lines []linkLine, style Style) string {
	viaWidth := narrowestVia
	for i := range lines {
		lines[i].via = Shorten(Safe(lines[i].via), widestVia)
		viaWidth = max(viaWidth, utf8.RuneCountInString(lines[i].via))
	}
	room := Width - linkSizeWidth - viaWidth - 4
	var out strings.Builder
	for _, line := range lines {
		target := fitName(Safe(line.comment), room)
		if line.comment == "" {
			target = objectLabel(line.object, line.withID, room, style)
		}
		row := fmt.Sprintf("%s  %-*s  %s", style.Dim(fmt.Sprintf("%*s", linkSizeWidth, line.size)), viaWidth, line.via,
			target)
		out.WriteString(strings.TrimRight(row, " ") + "\n")
	}
	return out.String()
}

// objectLabel fits an object's name, id and content into room columns.
func objectLabel(o heaptable.Object, withID bool, room int, style Style) string {
	var id, content string
	if withID {
		id = " " + o.ID
	}
	room -= len(id)
	if o.Text != nil {
		content = " " + Shorten(Safe(strconv.Quote(*o.Text)), max(room/2, room-len(o.Name)-1))
	}
	return fitName(Safe(o.Name), room-utf8.RuneCountInString(content)) + style.Dim(id) + content
}

var dottedPackage = regexp.MustCompile(`\b([a-z])[a-z0-9_]+\.`)

// fitName fits a name into room columns. It first shortens the packages of a name such as
// java.util.HashMap to their initials, and only then cuts.
func fitName(name string, room int) string {
	if utf8.RuneCountInString(name) > room && !strings.Contains(name, "/") {
		name = dottedPackage.ReplaceAllString(name, "$1.")
	}
	return Shorten(name, room)
}

// pathWriter draws paths from roots. The start of one that it has drawn before is left out.
type pathWriter struct {
	style   Style
	withIDs bool // on every step, and not only the last
	drawn   map[heapgraph.NodeID]bool
}

// draw puts further lines after a path's last object, in the same columns.
func (p *pathWriter) draw(path heaptable.Path, further ...linkLine) string {
	if len(path.Steps) == 0 {
		return ""
	}
	if p.drawn == nil {
		p.drawn = map[heapgraph.NodeID]bool{}
	}
	start := 0
	for start+1 < len(path.Steps) && p.drawn[path.Steps[start+1].Node] {
		start++
	}
	lines := []linkLine{lineOf(path.Steps[start].Link, p.withIDs)}
	lines[0].via = "root: " + path.RootKind
	// A local variable's kind goes on to name its method.
	if kind, method, ok := strings.Cut(lines[0].via, " in "); p.drawn[path.Steps[start].Node] {
		lines[0].via = "(as above)"
	} else if ok && len(lines[0].via) > widestVia {
		lines[0].via = ""
		lines = []linkLine{{via: kind, comment: "in " + method}, lines[0]}
	}
	for _, step := range path.Steps[start+1:] {
		if step.Skipped > 0 {
			comment := units.Count(int64(step.Skipped)) + " more steps"
			if step.Repeats {
				comment += " like the above"
			}
			lines = append(lines, linkLine{via: "⋮", comment: comment})
		}
		lines = append(lines, lineOf(step.Link, p.withIDs))
	}
	for _, step := range path.Steps {
		p.drawn[step.Node] = true
	}
	lines[len(lines)-1].withID = true
	return drawLinks(append(lines, further...), p.style)
}
