package hprof

import (
	"fmt"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

// class is a class that the dump defines or only mentions.
type class struct {
	index       heapgraph.ClassID
	id          uint64
	name        string
	element     valueType // set for an array class
	instances   int64
	*definition // nil if the dump has no record of it

	// Set by inherit.
	super     *class
	above     *class // the nearest ancestor that has fields
	depth     int    // from 1; 0 until it is known
	slots     int64  // reference fields, inherited ones included
	referent  heapgraph.Strength
	hasHidden bool // the VM adds fields or padding that the dump leaves out

	// Set by chooseLayout.
	smallestGap uint64 // from an instance to the next object in memory
	size        int64
}

// definition is the content of a class's record in the file.
type definition struct {
	superID, loaderID uint64
	recordedSize      int64
	internals         []field // references that the VM keeps
	statics           []field
	fields            []field // of an instance, without inherited ones
	references        []field // those of fields that hold objects
	fieldBytes        int     // in the dump
}

type field struct {
	symbol     uint64
	name       uint32 // in the name table
	kind       valueType
	isReferent bool
	offset     int    // of an instance's field, within its class's part
	value      uint64 // of any other
}

func (d *dump) addClass(c *class) *class {
	c.index = heapgraph.ClassID(len(d.classes))
	d.classes = append(d.classes, c)
	return c
}

// readDefinition reads what follows a class's id. It fails on an unknown type.
func readDefinition(c *cursor) (*definition, bool) {
	def := &definition{}
	c.u4()
	def.superID, def.loaderID = c.id(), c.id()
	def.internals = []field{
		{name: nameSuper, value: def.superID}, {name: nameLoader, value: def.loaderID},
		{name: nameSigners, value: c.id()}, {name: nameProtectionDomain, value: c.id()},
	}
	c.skip(2 * int64(c.idSize))
	def.recordedSize = int64(c.u4())

	for range c.u2() {
		c.u2()
		kind := valueType(c.u1())
		if kind.size(c.idSize) == 0 {
			return nil, false
		}
		if value := c.value(kind); kind == typeObject {
			def.internals = append(def.internals, field{name: nameConstant, value: value})
		}
	}
	for range c.u2() {
		static := field{symbol: c.id(), kind: valueType(c.u1())}
		if static.kind.size(c.idSize) == 0 {
			return nil, false
		}
		static.value = c.value(static.kind)
		def.statics = append(def.statics, static)
	}
	for range c.u2() {
		f := field{symbol: c.id(), kind: valueType(c.u1()), offset: def.fieldBytes}
		if f.kind.size(c.idSize) == 0 {
			return nil, false
		}
		def.fieldBytes += f.kind.size(c.idSize)
		def.fields = append(def.fields, f)
	}
	return def, true
}

// resolveClasses gives classes their names and ancestors, which the file may
// state in any order, and every object its class.
func (d *dump) resolveClasses(scan *scanner) error {
	d.names = newNameTable()
	boot := map[string]*class{}
	for _, c := range d.classes {
		d.nameClass(c, scan)
		if c.definition != nil && c.loaderID == 0 && boot[c.name] == nil {
			boot[c.name] = c
		}
	}
	// hprof-conv rewrites the version, but not the classes.
	if d.version == "1.0.3" || boot["dalvik.system.VMRuntime"] != nil {
		d.graph.Runtime = android
	}
	for _, c := range d.classes {
		if err := d.inherit(c); err != nil {
			return err
		}
	}

	// The records of primitive arrays and of classes do not name their class.
	actual := make([]heapgraph.ClassID, len(d.classes))
	for i, c := range d.classes {
		actual[i] = c.index
		if named := boot[c.name]; named != nil && c.definition == nil && c.id == 0 {
			actual[i], named.element = named.index, c.element
		}
	}
	d.graph.ClassOf = make([]heapgraph.ClassID, scan.classOf.Len())
	for n := range d.graph.ClassOf {
		d.graph.ClassOf[n] = actual[scan.classOf.At(n)]
	}
	scan.classOf = heapgraph.Column{}
	return nil
}

func (d *dump) nameClass(c *class, scan *scanner) {
	if c.name == "" {
		c.name = sourceName(scan.symbols[scan.classNames[c.id]])
	}
	if c.name == "" {
		c.name = fmt.Sprintf("(unknown class %#x)", c.id)
	}
	if c.definition == nil {
		return
	}
	for i := range c.statics {
		c.statics[i].name = d.names.add(scan.symbols[c.statics[i].symbol])
	}
	for i := range c.fields {
		f := &c.fields[i]
		name := scan.symbols[f.symbol]
		f.name, f.isReferent = d.names.add(name), name == "referent" && c.name == "java.lang.ref.Reference"
		if f.kind == typeObject {
			c.references = append(c.references, *f)
		}
	}
	if c.superID != 0 {
		c.super = d.byID[c.superID]
	}
}

// inherit sets the fields of c and of its ancestors that depend on their superclasses.
func (d *dump) inherit(c *class) error {
	var lineage []*class
	for ; c != nil && c.depth == 0 && len(lineage) <= MaxClassDepth; c = c.super {
		lineage = append(lineage, c)
	}
	for _, c := range slices.Backward(lineage) {
		c.depth, c.referent = 1, heapgraph.Weak
		if super := c.super; super != nil {
			c.depth, c.slots, c.referent, c.hasHidden = super.depth+1, super.slots, super.referent, super.hasHidden
			c.above = super.above
			if super.definition != nil && super.fieldBytes > 0 {
				c.above = super
			}
		}
		if c.depth > MaxClassDepth || c.super == c {
			return fmt.Errorf("the ancestors of class %q form a circle, or pass the limit of %d; the dump is damaged",
				c.name, MaxClassDepth)
		}
		if c.definition != nil {
			c.slots += int64(len(c.references))
		}
		if c.name == "java.lang.ref.SoftReference" {
			c.referent = heapgraph.Soft
		}
		c.hasHidden = c.hasHidden || slices.Contains(classesWithHiddenBytes, c.name)
	}
	return nil
}

// fieldSlots returns the most references that instances and classes can hold.
func (d *dump) fieldSlots() int64 {
	var slots int64
	for _, c := range d.classes {
		if c.definition != nil {
			slots += c.instances*c.slots + int64(len(c.internals)+len(c.statics))
		}
		slots = min(slots, d.size/int64(d.idSize))
	}
	return slots
}

func (d *dump) describeClasses(index *index) {
	g := d.graph
	g.Classes = make([]heapgraph.Class, len(d.classes))
	for i, c := range d.classes {
		described := heapgraph.Class{Name: c.name, Kind: c.kind(), Super: heapgraph.NoClass, Object: heapgraph.None}
		if c.super != nil {
			described.Super = c.super.index
		}
		if c.definition != nil {
			described.Object = index.find(c.id)
			described.Loader = d.loaderName(c.loaderID, index)
		}
		g.Classes[i] = described
	}
}

func (d *dump) loaderName(id uint64, index *index) string {
	if id == 0 {
		return ""
	}
	name := "(absent)"
	if loader := index.find(id); loader != heapgraph.None {
		name = d.classOf(loader).name
	}
	return fmt.Sprintf("%s %#x", name, id)
}

func (d *dump) classOf(n heapgraph.NodeID) *class { return d.classes[d.graph.ClassOf[n]] }

func (c *class) kind() heapgraph.Kind {
	switch {
	case c.name == "java.lang.String":
		return heapgraph.String
	case c.name == "java.lang.Class":
		return heapgraph.Scope
	case c.element != 0 && c.element != typeObject:
		return heapgraph.PrimitiveArray
	}
	return heapgraph.Plain
}

func (c *class) isArray() bool { return c.element != 0 || strings.HasSuffix(c.name, "[]") }
