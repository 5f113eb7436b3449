package gpu

import (
	"slices"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// listing is NVIDIA's device memory by pid.
type listing map[int][]model.DeviceMemory

// add keeps one row for a card: a process that both computes and draws may be
// listed twice, each time with all that it has there.
func (l listing) add(pid int, card string, bytes model.Amount) {
	row := model.DeviceMemory{Device: strings.TrimSpace("nvidia " + card), Region: "vram", Bytes: bytes}
	switch i := slices.IndexFunc(l[pid], func(m model.DeviceMemory) bool { return m.Device == row.Device }); {
	case i < 0:
		l[pid] = append(l[pid], row)
	case bytes.OrZero() > l[pid][i].Bytes.OrZero():
		l[pid][i] = row
	}
}

// query is a way to ask nvidia-smi. parse returns nil for what is no answer to it.
type query struct {
	arguments []string
	parse     func(text string) listing
}

// queries has first the one that lists graphics processes too, and then the one
// whose format NVIDIA keeps stable.
var queries = []query{
	{[]string{"-q", "-d", "PIDS"}, parseReport},
	{[]string{"--query-compute-apps=pid,used_memory,gpu_bus_id", "--format=csv,noheader,nounits"}, parseComputeApps},
}

func parseReport(text string) (l listing) {
	var card string
	var pid int
	for line := range strings.Lines(text) {
		key, value := cutField(line)
		switch {
		case strings.HasPrefix(line, "GPU ") && strings.Count(line, ":") == 2:
			card, pid = strings.TrimSpace(line[len("GPU "):]), 0
		case card == "":
		case key == "Processes" && l == nil:
			l = listing{}
		case key == "Process ID":
			pid, _ = strconv.Atoi(value)
		case key == "Used GPU Memory" && l != nil && pid > 0:
			l.add(pid, card, parseBytes(value))
			pid = 0
		}
	}
	return l
}

func parseComputeApps(text string) listing {
	l := listing{}
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		cells := append(strings.Split(line, ","), "")
		pid, err := strconv.Atoi(strings.TrimSpace(cells[0]))
		if err != nil || len(cells) < 3 {
			return nil
		}
		l.add(pid, strings.TrimSpace(cells[2]), parseBytes(strings.TrimSuffix(strings.TrimSpace(cells[1]), " MiB")+" MiB"))
	}
	return l
}
