package debuginfo

import "strings"

// maxOriginHops ends circles. Real chains have three: from an inlined call to
// the abstract function to its declaration.
const maxOriginHops = 16

// nameAt returns the name of the function whose entry is at offset. A mangled name
// is preferred, because only that is qualified. Other linkage names, such as
// glibc's __GI_strdup, are worse than the plain one.
func (u *unit) nameAt(offset uint64) string {
	var plain string
	var e entry
	for range maxOriginHops {
		u.readEntry(u.at(offset), &e)
		if name := u.text(e.values[fieldLinkageName]); strings.HasPrefix(name, "_Z") || strings.HasPrefix(name, "_R") {
			return name
		}
		if plain == "" {
			plain = u.text(e.values[fieldName])
		}
		u, offset = u.follow(e.values[fieldOrigin])
		if u == nil {
			break
		}
	}
	return plain
}

// follow returns the unit and the offset that a reference leads to, or nil.
func (u *unit) follow(reference value) (*unit, uint64) {
	switch {
	case reference.class == classUnitReference:
		return u, u.offset + reference.number
	case reference.class == classReference:
		return u.data.unitAround(reference.number), reference.number
	case reference.class == classSupplementReference && u.data.supplement != nil:
		return u.data.supplement.unitAround(reference.number), reference.number
	}
	return nil, 0
}
