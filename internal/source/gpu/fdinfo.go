package gpu

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// fields are the keys and values of a text with one "key: value" in a line.
type fields map[string]string

// parseFields keeps the first value of a key. What a program may name, such as a
// dma-buf, comes last.
func parseFields(text string) fields {
	f := fields{}
	for line := range strings.Lines(text) {
		key, value := cutField(line)
		if _, seen := f[key]; !seen {
			f[key] = value
		}
	}
	return f
}

func cutField(line string) (key, value string) {
	key, value, _ = strings.Cut(line, ":")
	return strings.TrimSpace(key), strings.TrimSpace(value)
}

var unitShifts = map[string]uint{"": 0, "KiB": 10, "MiB": 20}

// parseBytes reads "4096", "192 KiB" or "16 MiB". Anything else is unknown.
func parseBytes(text string) model.Amount {
	const maxBits = 43 // with any unit, that fits an int64
	digits, unit, _ := strings.Cut(text, " ")
	number, err := strconv.ParseUint(digits, 10, maxBits)
	shift, known := unitShifts[strings.TrimSpace(unit)]
	if err != nil || !known {
		return model.Amount{}
	}
	return model.Known(int64(number << shift))
}

func (f fields) number(key string) uint64 {
	number, err := strconv.ParseUint(f[key], 10, 64)
	if err != nil {
		return 0
	}
	return number
}

// drmClient returns a row for each region in which a DRM client has memory, or one
// without a size if its driver gives none. node names the device file.
func (f fields) drmClient(node string) []model.DeviceMemory {
	device := strings.TrimSpace(f["drm-driver"] + " " + f["drm-pdev"])
	client := model.DeviceMemory{Device: cmp.Or(device, node), ID: f.number("drm-client-id")}
	regions := map[string]bool{}
	for key := range f {
		for _, prefix := range []string{"drm-total-", "drm-resident-", "drm-memory-"} {
			// drm-total-cycles-ENGINE is a time.
			if region, ok := strings.CutPrefix(key, prefix); ok && !strings.HasPrefix(region, "cycles-") {
				regions[region] = true
			}
		}
	}
	if len(regions) == 0 {
		return []model.DeviceMemory{client}
	}
	var rows []model.DeviceMemory
	for _, region := range slices.Sorted(maps.Keys(regions)) {
		size := func(kind string) model.Amount { return parseBytes(f["drm-"+kind+"-"+region]) }
		row := client
		row.Region, row.Allocated, row.Shared = region, size("total"), size("shared")
		// "memory" is amdgpu's older word for "resident".
		row.Bytes = size("resident").Or(size("memory")).Or(row.Allocated)
		if row.Bytes != model.Known(0) || row.Allocated.OrZero() > 0 {
			rows = append(rows, row)
		}
	}
	return rows
}

// dmaBuf returns the row of a dma-buf. inode is used if the kernel prints none.
func (f fields) dmaBuf(inode uint64) []model.DeviceMemory {
	// Its pages are those of a memfd, which is part of the footprint.
	if f["exp_name"] == "udmabuf" {
		return nil
	}
	size := parseBytes(f["size"])
	return []model.DeviceMemory{{Device: model.DeviceDMABuf, Region: f["exp_name"],
		ID: cmp.Or(f.number("ino"), inode), Bytes: size, Allocated: size}}
}
