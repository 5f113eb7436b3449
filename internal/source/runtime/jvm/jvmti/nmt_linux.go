package jvmti

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/hotspot"
)

const (
	nmtPath          = "java/nmt"
	maxNMTCategories = 256
	// maxCounterText is the length at which the JVM cuts a text counter.
	maxCounterText = 1023
)

var (
	nmtOption   = regexp.MustCompile(`NativeMemoryTracking=(summary|detail)`)
	nmtCategory = regexp.MustCompile(`(?m)^- +([\w -]{1,64}?) \(reserved=(\d{1,18}), committed=(\d{1,18})`)
)

// nativeMemory returns the categories of Native Memory Tracking, if that is on.
func (k *knownJVM) nativeMemory(ctx context.Context, timeout time.Duration) []model.Node {
	if k.lacksNMT.Load() || !k.mayHaveNMT() {
		return nil
	}
	target, err := hotspot.Open(k.proc)
	if err != nil {
		return nil
	}
	defer target.Close()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	output, err := target.Run(ctx, "jcmd", "VM.native_memory summary scale=b")
	nodes := parseNMT(output)
	k.lacksNMT.Store(len(nodes) == 0 && ctx.Err() == nil && !errors.Is(err, hotspot.ErrStarting))
	return nodes
}

// mayHaveNMT spares the attach listener to a JVM whose options show that it is off.
func (k *knownJVM) mayHaveNMT() bool {
	maps, _ := procfs.ReadMaps(k.proc.PID)
	counters, err := hotspot.OpenCounters(k.proc.PID, maps)
	if err != nil {
		return !errors.Is(err, hotspot.ErrStarting)
	}
	defer counters.Close()
	options := counters.Text("java.rt.vmArgs") + counters.Text("java.rt.vmFlags")
	k.lacksNMT.Store(!nmtOption.MatchString(options) && len(options) < maxCounterText)
	return !k.lacksNMT.Load()
}

// parseNMT gives the nodes no size: committed is not resident, and the same bytes are
// claimed already, as Java heap or as malloc's.
func parseNMT(summary string) (nodes []model.Node) {
	for _, match := range nmtCategory.FindAllStringSubmatch(summary, maxNMTCategories) {
		reserved, _ := strconv.ParseInt(match[2], 10, 64)
		committed, _ := strconv.ParseInt(match[3], 10, 64)
		name := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(match[1])), " ", "-")
		nodes = append(nodes, node(nmtPath+"/"+name, model.NumberEntry("committed_size", model.UnitBytes, committed), model.NumberEntry("reserved_size", model.UnitBytes, reserved)))
	}
	return nodes
}
