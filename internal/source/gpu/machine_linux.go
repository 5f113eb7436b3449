package gpu

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// machine says which drivers there are to ask. Without any, the source does nothing.
type machine struct {
	// root is "" outside tests.
	root string
	// hasDevices is true if a process could hold a DRM descriptor or a dma-buf.
	hasDevices bool
	// hasNVIDIAFiles is true if a process's descriptors tell whether it uses NVIDIA's driver.
	hasNVIDIAFiles bool
	smiPath        string
	// inContainer is true if our pids may not be those that NVIDIA's driver knows.
	inContainer bool
}

func probeMachine(root string) machine {
	exists := func(patterns ...string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			found, _ := filepath.Glob(root + pattern)
			return len(found) > 0
		})
	}
	const firstPIDNamespace = "pid:[4026531836]"
	namespace, _ := os.Readlink(root + "/proc/self/ns/pid")
	m := machine{
		root: root,
		// A container that watches the host may have its /sys and not its /dev.
		hasDevices: exists("/dev/dri/*", "/dev/accel/*", "/dev/dma_heap/*", "/dev/ion",
			"/sys/class/drm/card*", "/sys/class/drm/render*", "/sys/class/accel/*",
			"/sys/class/dma_heap/*", "/sys/class/video4linux/*"),
		hasNVIDIAFiles: exists("/dev/nvidiactl", "/dev/dxg"),
		inContainer:    namespace != firstPIDNamespace,
	}
	if path, err := exec.LookPath("nvidia-smi"); err == nil {
		m.smiPath = path
	}
	return m
}

// ProbeNVIDIA reports whether the machine has NVIDIA's driver, and if so why its
// sizes cannot be had.
func ProbeNVIDIA(ctx context.Context) (present bool, err error) {
	switch m := probeMachine(""); {
	case m.smiPath != "":
		_, err = (&smi{path: m.smiPath, ctx: ctx}).ask()
		return true, err
	case m.hasNVIDIAFiles:
		return true, errNoSMI
	}
	return false, nil
}
