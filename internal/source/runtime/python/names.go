package python

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
)

const (
	maxNameBytes = 120
	// maxClassEntries is how far a class's dictionary is searched for its module.
	maxClassEntries = 64
	unnamed         = "(unnamed)"
)

// silentModules are left out of names. The last two are the main script, in a program and in its spawned workers.
var silentModules = []string{"", "builtins", "__main__", "__mp_main__"}

func (c *census) cString(address uint64) string {
	text, _, _ := bytes.Cut(c.peek(address, maxNameBytes), []byte{0})
	return string(text)
}

// textOf returns the start of a string object, or "" if there is none at the address.
func (c *census) textOf(address uint64) string {
	const widest = 4
	object := c.peek(address, c.wideTextAt+widest*maxNameBytes)
	state, start := wordAt(object, stateAt), c.wideTextAt
	width := state >> widthShift & widthMask
	t := c.typeAt(wordAt(object, typeAt), 0)
	if t == nil || t.kind != strKind || state&compactFlag == 0 || width > widest {
		return ""
	}
	if state&asciiFlag != 0 {
		start = c.asciiTextAt
	}
	var text []rune
	for i := range min(wordAt(object, lengthAt), maxNameBytes) {
		text = append(text, rune(wordAt(object, start+i*width)&(1<<(8*width)-1)))
	}
	return string(text)
}

// moduleOf returns the __module__ of a class, or "".
func (c *census) moduleOf(t *objectType) string {
	keys := wordAt(c.peek(t.dict, dictValuesAt), dictKeysAt)
	k := c.parseKeys(c.peek(keys, keysHeaderBytes))
	entries := c.peek(keys+k.entriesAt, min(k.used, maxClassEntries)*k.entryBytes)
	for end := k.entryBytes; end > 0 && end <= uint64(len(entries)); end += k.entryBytes {
		// The name is interned, so it has one address in each interpreter.
		if key := wordAt(entries, end-2*wordSize); key != 0 && (key == c.moduleKey || c.textOf(key) == "__module__") {
			c.moduleKey = key
			return c.textOf(wordAt(entries, end-wordSize))
		}
	}
	return ""
}

// nameOf returns a type's name with its module, as one element of a path.
func (c *census) nameOf(t *objectType) string {
	name := c.cString(t.name)
	if t.flags&heapTypeFlag != 0 && t.flags&immutableFlag == 0 {
		// A type of an extension has its module in its name.
		if module := c.moduleOf(t); !slices.Contains(silentModules, module) && !strings.HasPrefix(name, module+".") {
			name = module + "." + name
		}
	}
	return asElement(name)
}

// asElement keeps a name from dividing a path, moving a cursor, or passing for one of the ledger's own.
func asElement(name string) string {
	name = strings.Map(func(r rune) rune {
		if r == '/' || r == unicode.ReplacementChar || !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, name[:min(len(name), maxNameBytes)])
	switch {
	case name == "":
		return unnamed
	case strings.HasPrefix(name, "__") || name[0] == '(' || name[0] == '<':
		return "'" + name + "'"
	}
	return name
}
