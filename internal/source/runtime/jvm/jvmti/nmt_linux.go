package jvmti

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/model"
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
func (i *instance) nativeMemory(ctx context.Context, timeout time.Duration) []model.Node {
	if i.lacksNMT || !i.mayHaveNMT() {
		return nil
	}
	client, err := hotspot.Open(i.target)
	if err != nil {
		return nil
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	output, err := client.Run(ctx, "jcmd", "VM.native_memory summary scale=b")
	nodes := parseNMT(output)
	i.lacksNMT = len(nodes) == 0 && ctx.Err() == nil && !errors.Is(err, hotspot.ErrStarting)
	return nodes
}

// mayHaveNMT reports false if the JVM's options show that it is off, which saves starting the attach listener.
func (i *instance) mayHaveNMT() bool {
	maps, _ := i.target.Mappings()
	counters, err := hotspot.OpenCounters(i.target, maps)
	if err != nil {
		return !errors.Is(err, hotspot.ErrStarting)
	}
	defer counters.Close()
	options := counters.Text("java.rt.vmArgs") + counters.Text("java.rt.vmFlags")
	i.lacksNMT = !nmtOption.MatchString(options) && len(options) < maxCounterText
	return !i.lacksNMT
}

// parseNMT returns a node for each category of a summary. They have no size: committed is not
// resident, and the same bytes are claimed already, as Java heap or as malloc's.
func parseNMT(summary string) (nodes []model.Node) {
	for _, match := range nmtCategory.FindAllStringSubmatch(summary, maxNMTCategories) {
		reserved, _ := strconv.ParseInt(match[2], 10, 64)
		committed, _ := strconv.ParseInt(match[3], 10, 64)
		name := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(match[1])), " ", "-")
		nodes = append(nodes, model.NewNode(nmtPath+"/"+name, model.Amount{},
			model.BytesEntry("committed_size", committed), model.BytesEntry("reserved_size", reserved)))
	}
	return nodes
}
