package hprof

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Layout is how a VM lays out objects, which a dump does not record. All sizes are bytes.
type Layout struct {
	Header, Reference, ArrayHeader, Alignment int

	// Before JDK 15, a subclass could not use the gaps that its ancestors left.
	keepsGaps bool
	// Android's class records give the size of an instance, header included.
	recorded bool
}

var (
	compressed   = Layout{Header: 12, Reference: 4, ArrayHeader: 16, Alignment: 8}
	uncompressed = Layout{Header: 12, Reference: 8, ArrayHeader: 16, Alignment: 8}
	compact      = Layout{Header: 8, Reference: 4, ArrayHeader: 12, Alignment: 8}
	wide         = Layout{Header: 16, Reference: 8, ArrayHeader: 24, Alignment: 8}
	dalvik       = Layout{Header: 8, Reference: 4, ArrayHeader: 16, Alignment: 8, recorded: true}
	art          = Layout{Header: 8, Reference: 4, ArrayHeader: 12, Alignment: 8, recorded: true}

	namedLayouts = map[string]Layout{
		"compressed": compressed, "uncompressed": uncompressed, "compact": compact, "wide": wide, "32-bit": compact,
	}
)

// LayoutNames lists the names that ParseLayout takes.
var LayoutNames = slices.Sorted(maps.Keys(namedLayouts))

// ParseLayout takes a layout's name, or its sizes separated by commas.
func ParseLayout(text string) (Layout, error) {
	if layout, ok := namedLayouts[strings.ToLower(strings.TrimSpace(text))]; ok {
		return layout, nil
	}
	l := Layout{Alignment: 8}
	sizes := []*int{&l.Header, &l.Reference, &l.ArrayHeader, &l.Alignment}
	parts := strings.Split(text, ",")
	valid := len(parts) == 3 || len(parts) == 4
	for i := 0; valid && i < len(parts); i++ {
		size, err := strconv.ParseUint(strings.TrimSpace(parts[i]), 10, 9)
		*sizes[i], valid = int(size), err == nil
	}
	if !valid || l.Reference == 0 || l.Alignment == 0 {
		return Layout{}, fmt.Errorf("%q is no layout; use %s, or the bytes of HEADER,REFERENCE,ARRAY_HEADER[,ALIGNMENT] such as 12,4,16",
			text, strings.Join(LayoutNames, ", "))
	}
	return l, nil
}

func (l Layout) String() string {
	text := fmt.Sprintf("%d-byte headers (arrays %d), %d-byte references", l.Header, l.ArrayHeader, l.Reference)
	if l.Alignment != 8 {
		text += fmt.Sprintf(", aligned to %d", l.Alignment)
	}
	return text
}

func (l Layout) beforeJDK15() Layout {
	l.keepsGaps = true
	return l
}

func roundUp(size int64, unit int) int64 { return (size + int64(unit) - 1) / int64(unit) * int64(unit) }

func (l Layout) arraySize(element valueType, length int64) int64 {
	return roundUp(int64(l.ArrayHeader)+length*int64(element.size(l.Reference)), l.Alignment)
}

// mirrorSize returns the size of c's own object, which holds its static fields.
func (l Layout) mirrorSize(c, classClass *class) int64 {
	size := classClass.size
	for _, static := range c.statics {
		size += int64(static.kind.size(l.Reference))
	}
	return roundUp(size, l.Alignment)
}

// instanceSizes returns the size of an instance of each class. Ancestors must come first in classes.
func (l Layout) instanceSizes(classes []*class) []int64 {
	sizes := make([]int64, len(classes))
	for _, c := range classes {
		end := int64(l.Header)
		if c.super != nil {
			end = sizes[c.super.index]
		}
		if c.definition != nil {
			end = l.placeFields(c.definition, end)
		}
		sizes[c.index] = end
	}
	for i, end := range sizes {
		sizes[i] = roundUp(end, l.Alignment)
	}
	return sizes
}

// placeFields returns where a class's own fields end, if those of its ancestors end at start.
func (l Layout) placeFields(def *definition, start int64) int64 {
	if l.recorded {
		return max(def.recordedSize, int64(l.Header))
	}
	var eights, smaller int64
	for _, f := range def.fields {
		if size := int64(f.kind.size(l.Reference)); size == 8 {
			eights += size
		} else {
			smaller += size
		}
	}
	if !l.keepsGaps {
		return start + eights + smaller
	}
	start = roundUp(start, l.Reference)
	if eights == 0 {
		return start + smaller
	}
	// Small fields fill the gap before the first 8-byte one, as far as they go.
	return max(start+smaller, roundUp(start, 8)) + eights
}
