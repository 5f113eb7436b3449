package symbol

import (
	"regexp"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// maxNameBits limits a readable name to 1 KiB. A few mangled bytes can stand
// for gigabytes of text.
const maxNameBits = 10

// cloneSuffix matches what compilers append to specialised copies and split
// parts of a function.
var cloneSuffix = regexp.MustCompile(`(\.(cold|part|isra|constprop|lto_priv|localalias|llvm|__uniq|specialized)(\.\d+)*)+$`)

var (
	emptyGenerics = strings.NewReplacer("::<>", "", "<>", "")
	inherentType  = regexp.MustCompile(`^<([\w:]+)>::`)
)

// ReadableName turns a symbol into a short name: qualified, but without
// parameters, template arguments or hashes.
func ReadableName(symbol string) (name string) {
	name = symbol
	if strings.Contains(name, ".") {
		name = cloneSuffix.ReplaceAllString(name, "")
	}
	defer func() {
		_ = recover() // the demangler is not hardened; the mangled name will do
		name = strings.ToValidUTF8(name[:min(len(name), 1<<maxNameBits)], "\uFFFD")
	}()
	name = demangle.Filter(name,
		demangle.NoParams, demangle.NoEnclosingParams, demangle.NoTemplateParams, demangle.MaxLength(maxNameBits))
	if strings.HasPrefix(symbol, "_R") {
		return shortenRust(name)
	}
	return name
}

// shortenRust turns "<alloc::vec::Vec<>>::push::<>" into "alloc::vec::Vec::push".
func shortenRust(name string) string {
	name = emptyGenerics.Replace(name)
	return inherentType.ReplaceAllString(name, "$1::")
}
