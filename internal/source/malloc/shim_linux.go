package malloc

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	embedded "github.com/memcensus/memcensus/agents/malloc"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
	"github.com/memcensus/memcensus/internal/target/inject"
)

const (
	preloadVariable = "LD_PRELOAD"
	shimPrefix      = "memcensus-malloc-"
)

func isShimPath(path string) bool { return strings.HasPrefix(filepath.Base(path), shimPrefix) }

// readShim returns the embedded shim, or the one at a path that the user gave.
func readShim(custom string) (inject.Library, error) {
	if custom == "" {
		library := inject.Library{
			Image: embedded.Library(runtime.GOARCH), MuslImage: embedded.LibraryForMusl(runtime.GOARCH),
		}
		if library.Image == nil {
			return library, fmt.Errorf("native heap profiling has no shim for %s yet, only for amd64 and arm64: "+
				"run without --heap", runtime.GOARCH)
		}
		return library, nil
	}
	image, err := os.ReadFile(custom)
	if err != nil {
		return inject.Library{}, fmt.Errorf("read the heap shim: %w", err)
	}
	file, err := elf.NewFile(bytes.NewReader(image))
	if err != nil || file.Type != elf.ET_DYN || !bytes.Contains(image, []byte(wire.SettingsVariable)) {
		return inject.Library{}, fmt.Errorf("%s is not a heap shim: build one with `make -C agents/malloc`", custom)
	}
	return inject.Library{Image: image}, nil
}
