package malloc

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	agent "github.com/memcensus/memcensus/agents/malloc"
	"github.com/memcensus/memcensus/internal/source/agent/install"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

const (
	preloadVariable = "LD_PRELOAD"
	shimPrefix      = "memcensus-malloc-"
)

// installation is the shim's place on disk.
type installation struct{ directory, path string }

func isShimPath(path string) bool { return strings.HasPrefix(filepath.Base(path), shimPrefix) }

func installShim(custom string) (installation, error) {
	library, err := readShim(custom)
	if err != nil {
		return installation{}, err
	}
	path, err := install.File(shimPrefix, ".so", library)
	return installation{filepath.Dir(path), path}, err
}

func readShim(custom string) ([]byte, error) {
	if custom == "" {
		if library := agent.Library(runtime.GOARCH); library != nil {
			return library, nil
		}
		return nil, fmt.Errorf("native heap profiling has no shim for %s yet, only for amd64 and arm64: run without --heap", runtime.GOARCH)
	}
	library, err := os.ReadFile(custom)
	if err != nil {
		return nil, fmt.Errorf("read the heap shim: %w", err)
	}
	if file, err := elf.NewFile(bytes.NewReader(library)); err != nil || file.Type != elf.ET_DYN || !bytes.Contains(library, []byte(wire.SettingsVariable)) {
		return nil, fmt.Errorf("%s is not a heap shim: build one with `make -C agents/malloc`", custom)
	}
	return library, nil
}
