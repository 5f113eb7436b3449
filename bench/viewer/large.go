package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/model"
)

const (
	size      = 100_000
	functions = 5000
)

// writeLarge makes one dump of one process, with size leaves and as many stacks of 12 to 40 frames.
func writeLarge(path string) error {
	random := rand.New(rand.NewPCG(1, 0))
	frames := make([]*model.Frame, functions)
	for i := range frames {
		frames[i] = &model.Frame{Lines: []model.Line{{Function: fmt.Sprintf("package%d.function%d", i%40, i), File: fmt.Sprintf("src/file%d.go", i%400), Number: i + 1}}}
	}
	process := model.ProcessSample{Proc: 1}
	process.Profiles = []model.Profile{{Heap: "malloc"}}
	for i := range size {
		bytes := 64 + int64(random.ExpFloat64()*4096)
		node := fmt.Sprintf("store/shard-%d/table-%d/row-%d", i/2500, i/50%50, i%50)
		process.Nodes = append(process.Nodes, model.Node{ID: model.NodeID(node), Path: node, Size: model.Known(bytes)})

		// Each function calls a few others, one of them mostly. The last frames make the stack unique.
		stack, function := &model.Stack{}, 0
		for range 10 + random.IntN(29) {
			stack.Frames = append(stack.Frames, frames[function])
			function = (7*function + 1 + int(random.ExpFloat64()/1.2)) % functions
		}
		stack.Frames = append(stack.Frames, frames[i/functions], frames[i%functions])
		process.Profiles[0].Samples = append(process.Profiles[0].Samples, model.Sample{Stack: stack, AllocatedBytes: bytes, AllocatedCount: 1})
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	writer, dump := census.NewWriter(file), &model.Dump{Trigger: model.Explicit, Detail: model.Detailed, Settled: true, Processes: []model.ProcessSample{process}}
	err = writer.Begin(model.Info{Target: "large"})
	writer.Proc(model.ProcessInfo{ID: 1, Image: model.Image{PID: 100}, Name: "large"})
	writer.Dump(dump, footprint.Summarize(dump))
	return errors.Join(err, writer.End(&model.End{}), file.Close())
}
