package gpu

import (
	"cmp"
	"context"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
)

const maxFdinfoBytes = 64 << 10

// holdings is what the descriptors of one process say.
type holdings struct {
	memory []model.DeviceMemory
	// opensNVIDIA is true if it has a file of NVIDIA's own driver open.
	opensNVIDIA bool
}

func (h *holdings) isEmpty() bool { return len(h.memory) == 0 && !h.opensNVIDIA }

// scan finds the devices that a process holds. It reads only links and fdinfo, and never opens a
// device. If the descriptors cannot be listed, the platform has been refused too, and says so.
func scan(ctx context.Context, dir string) (h holdings, err error) {
	list, err := os.Open(dir + "/fd")
	if err != nil {
		return h, nil //nolint:nilerr // see above
	}
	defer list.Close()
	type identity struct {
		device, region string
		id             uint64
		// bytes tells apart the clients of a driver that does not number them.
		bytes model.Amount
	}
	seen := map[identity]bool{}
	link := make([]byte, unix.NAME_MAX)
	for ctx.Err() == nil {
		names, _ := list.Readdirnames(1024)
		if len(names) == 0 {
			// Descriptors come and go, and rows in a stable order are stored once.
			slices.SortStableFunc(h.memory, func(a, b model.DeviceMemory) int {
				return cmp.Or(cmp.Compare(a.Device, b.Device), cmp.Compare(a.ID, b.ID))
			})
			return h, nil
		}
		for _, fd := range names {
			n, _ := unix.Readlinkat(int(list.Fd()), fd, link)
			for _, row := range h.inspect(dir, fd, string(link[:max(n, 0)])) {
				key := identity{device: row.Device, region: row.Region, id: row.ID}
				if row.ID == 0 {
					key.bytes = row.Bytes
				}
				if !seen[key] {
					seen[key], h.memory = true, append(h.memory, row)
				}
			}
		}
	}
	return holdings{}, ctx.Err()
}

func (h *holdings) inspect(dir, fd, link string) []model.DeviceMemory {
	switch {
	case strings.HasPrefix(link, "/dev/nvidia"), link == "/dev/dxg":
		h.opensNVIDIA = true
	case strings.HasPrefix(link, "/dev/dri/"), strings.HasPrefix(link, "/dev/accel/"):
		info := readFdinfo(dir, fd)
		if info["drm-driver"] == "nvidia-drm" {
			h.opensNVIDIA = true
		} else if len(info) > 0 {
			return info.drmClient(path.Base(link))
		}
	case strings.HasPrefix(link, "/dmabuf:"), link == "anon_inode:dmabuf":
		info := readFdinfo(dir, fd)
		if info["exp_name"] == "" {
			return nil
		}
		// Before Linux 5.3 they were anonymous, and all had one inode.
		var status unix.Stat_t
		if info["ino"] == "" && link[0] == '/' {
			_ = unix.Stat(dir+"/fd/"+fd, &status)
		}
		return info.dmaBuf(status.Ino)
	}
	return nil
}

// readFdinfo returns nothing for a descriptor that has been closed.
func readFdinfo(dir, fd string) fields {
	file, err := os.Open(dir + "/fdinfo/" + fd)
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, maxFdinfoBytes))
	return parseFields(string(text))
}
