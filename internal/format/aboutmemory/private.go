package aboutmemory

import "strings"

// privateStarts begin the elements that hold a page's data, or name a site or an add-on,
// in forms that no general rule would recognise.
var privateStarts = []string{
	"string(", "source(", "image(", "file(", "owner(", "blob:",
	"worker(", "workers(", "Extension(", "addon(", "disk-storage(", "memory-storage(",
}

// privateElements returns the mask for model.Node.PrivateElements.
func privateElements(path string) (mask uint64) {
	bit := uint64(1)
	for element := range strings.SplitSeq(path, "/") {
		for _, start := range privateStarts {
			if strings.HasPrefix(element, start) {
				mask |= bit
			}
		}
		bit <<= 1
	}
	return mask
}
