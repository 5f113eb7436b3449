package gpu

import (
	"reflect"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
)

const mib = 1 << 20

var known = model.Known

// These follow the kernel's drm-usage-stats and proc documents. None is from a device.
const (
	preamble = "pos:\t0\nflags:\t0100002\nmnt_id:\t26\nino:\t700\n"

	xeClient = preamble + "drm-driver:\txe\ndrm-client-id:\t12\ndrm-pdev:\t0000:03:00.0\n" +
		"drm-total-system:\t0\ndrm-shared-system:\t0\ndrm-resident-system:\t0\n" +
		"drm-total-gtt:\t512 KiB\ndrm-shared-gtt:\t0\ndrm-resident-gtt:\t4096\n" +
		"drm-total-vram0:\t300 MiB\ndrm-shared-vram0:\t32 MiB\ndrm-active-vram0:\t0\ndrm-resident-vram0:\t204800 KiB\n" +
		"drm-cycles-rcs:\t1000\ndrm-total-cycles-rcs:\t9000000000\n"
	oldAMDClient = preamble + "drm-driver:\tamdgpu\ndrm-pdev:\t0000:08:00.0\ndrm-client-id:\t5\n" +
		"drm-memory-vram:\t65536 KiB\ndrm-memory-gtt: \t2048 KiB\ndrm-memory-cpu: \t0 KiB\ndrm-engine-gfx:\t77 ns\n"

	smiReport = `
==============NVSMI LOG==============

Timestamp                                 : Mon Jan  5 10:00:00 2026
Attached GPUs                             : 3
GPU 00000000:01:00.0
    Processes
        GPU instance ID                   : N/A
        Process ID                        : 41
            Type                          : C
            Name                          : python3
            Used GPU Memory               : 2048 MiB
        GPU instance ID                   : N/A
        Process ID                        : 41
            Type                          : G
            Name                          : python3
            Used GPU Memory               : 2048 MiB
        Process ID                        : 42
            Type                          : G
            Used GPU Memory               : Not available in WDDM driver model

GPU 00000000:02:00.0
    Processes                             : None

GPU 00000000:03:00.0
    Processes
        Process ID                        : 41
            Used GPU Memory               : 100 MiB
`
)

func TestDRMClients(t *testing.T) {
	const xe, amd = "xe 0000:03:00.0", "amdgpu 0000:08:00.0"
	for name, c := range map[string]struct {
		text string
		want []model.DeviceMemory
	}{
		"resident comes before total, and cycles are no memory": {xeClient, []model.DeviceMemory{
			{Device: xe, Region: "gtt", ID: 12, Bytes: known(4096), Allocated: known(512 << 10), Shared: known(0)},
			{Device: xe, Region: "vram0", ID: 12, Bytes: known(200 * mib), Allocated: known(300 * mib), Shared: known(32 * mib)},
		}},
		"amdgpu's older keys": {oldAMDClient, []model.DeviceMemory{
			{Device: amd, Region: "gtt", ID: 5, Bytes: known(2 * mib)}, {Device: amd, Region: "vram", ID: 5, Bytes: known(64 * mib)},
		}},
		"both of amdgpu's keys count once": {"drm-driver: amdgpu\ndrm-memory-vram: 1024 KiB\ndrm-resident-vram: 1 MiB\n",
			[]model.DeviceMemory{{Device: "amdgpu", Region: "vram", Bytes: known(mib)}}},
		"only a total": {"drm-driver: v3d\ndrm-total-memory: 3 MiB\n",
			[]model.DeviceMemory{{Device: "v3d", Region: "memory", Bytes: known(3 * mib), Allocated: known(3 * mib)}}},
		"a driver without sizes":     {"drm-driver: i915\ndrm-client-id: 3\n", []model.DeviceMemory{{Device: "i915", ID: 3}}},
		"a kernel without drm- keys": {preamble, []model.DeviceMemory{{Device: "renderD128"}}},
		"an unknown unit":            {"drm-driver: x\ndrm-resident-a: 3 pages\n", []model.DeviceMemory{{Device: "x", Region: "a"}}},
		"a number too large":         {"drm-driver: x\ndrm-resident-a: 18446744073709551615 MiB\n", []model.DeviceMemory{{Device: "x", Region: "a"}}},
	} {
		if got := parseFields(c.text).drmClient("renderD128"); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestTheNameOfADMABufCannotChangeItsSize(t *testing.T) {
	got := parseFields(preamble + "size:\t8192\ncount:\t2\nexp_name:\tsystem\nname:\tx\nsize: 1\n").dmaBuf(0)
	want := []model.DeviceMemory{{Device: model.DeviceDMABuf, Region: "system", ID: 700, Bytes: known(8192), Allocated: known(8192)}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAnswersOfNvidiaSMI(t *testing.T) {
	const first, third = "nvidia 00000000:01:00.0", "nvidia 00000000:03:00.0"
	want := listing{
		41: {{Device: first, Region: "vram", Bytes: known(2048 * mib)}, {Device: third, Region: "vram", Bytes: known(100 * mib)}},
		42: {{Device: first, Region: "vram"}},
	}
	for i, text := range []string{smiReport, "41, 2048, 00000000:01:00.0\n42, [N/A], 00000000:01:00.0\n41, 100, 00000000:03:00.0\n"} {
		for _, variant := range []string{text, strings.ReplaceAll(text, "\n", "\r\n"), strings.TrimSpace(text), text + "\n\n"} {
			if got := queries[i].parse(variant); !reflect.DeepEqual(got, want) {
				t.Errorf("%q gave %+v", variant, got)
			}
		}
		if got := queries[i].parse("Failed to initialize NVML: Driver/library version mismatch\n"); got != nil {
			t.Errorf("a complaint was taken for the answer %v", got)
		}
	}
}

func FuzzDriversTexts(f *testing.F) {
	for _, text := range []string{xeClient, oldAMDClient, smiReport, "1, 2, 3\n", "size: 1\nexp_name: a\n"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rows := append(parseFields(text).drmClient("card0"), parseFields(text).dmaBuf(1)...)
		for _, q := range queries {
			for _, listed := range q.parse(text) {
				rows = append(rows, listed...)
			}
		}
		for _, row := range rows {
			if row.Device == "" || min(row.Bytes.OrZero(), row.Allocated.OrZero(), row.Shared.OrZero()) < 0 {
				t.Errorf("got %+v", row)
			}
		}
	})
}
