//go:build linux

package main

import (
	"fmt"
	"path/filepath"
)

const (
	fileTargetKiB       = 1024
	reportTargetSeconds = 0.3
)

// against formats a figure with its target.
func against(format string, figure, target float64) string {
	verdict := "ok"
	if figure > target {
		verdict = "MISS"
	}
	return fmt.Sprintf(format+" (%g) %s", figure, target, verdict)
}

// startUpSeconds returns what profiling a program that does nothing costs.
func (b *bench) startUpSeconds() (float64, error) {
	figures, err := b.medians(func() (figures, error) {
		runs, err := b.together(workload{command: []string{"true"}}, plain, b.recorded("--heap"))
		if err != nil {
			return nil, err
		}
		return figures{"start-up": runs[1].cpu - runs[0].cpu}, nil
	})
	return figures["start-up"], err
}

func (b *bench) compareSampled() error {
	startUp, err := b.startUpSeconds()
	if err != nil {
		return err
	}
	fmt.Printf(`Default sampling: CPU of the whole tree as a ratio to the plain run, both at once on one core.
"running" leaves out start-up (%.0f ms) and symbols; so does "no --heap", which is the recorder alone.
jemalloc's profiler, at two intervals, is compared with plain jemalloc.

`, 1000*startUp)
	const layout = "%-7s %-8s %-18s %-10s %-11s %-7s %-8s %-7s %-14s %s\n"
	fmt.Printf(layout, "", "plain s", "running", "no --heap", "symbols ms", "in all", "je 512K", "je 64K", "file KiB", "report s")
	for _, w := range b.workloads {
		f, err := b.medians(func() (figures, error) { return b.sampledRound(w, startUp) })
		if err != nil {
			return err
		}
		ratio := func(name string) string { return fmt.Sprintf("%.3f", f[name]) }
		fmt.Printf(layout, w.name, fmt.Sprintf("%.2f", f["plain"]), against("%.3f", f["running"], w.sampledTarget),
			ratio("recorder"), fmt.Sprintf("%.0f", 1000*f["symbols"]), ratio("all"), ratio("jemalloc"), ratio("dense jemalloc"),
			against("%.0f", f["file"], fileTargetKiB), against("%.2f", f["report"], reportTargetSeconds))
	}
	fmt.Println()
	return nil
}

// sampledRound runs small groups, because each rival on the core stretches the
// wall time, and with it the number of the recorder's polls.
func (b *bench) sampledRound(w workload, startUp float64) (figures, error) {
	ours, err := b.together(w, plain, b.recorded("--heap"))
	if err != nil {
		return nil, err
	}
	recorder, err := b.together(w, plain, b.recorded())
	if err != nil {
		return nil, err
	}
	theirs, err := b.together(w, jemalloc, jemallocProf(19), jemallocProf(16))
	if err != nil {
		return nil, err
	}
	symbols, err := symbolSeconds(ours[1].recording())
	if err != nil {
		return nil, err
	}
	kib, report, err := b.reportCost(ours[1].recording())
	base, all := ours[0].cpu, ours[1].cpu
	return figures{
		"plain": base, "all": all / base, "running": (all - startUp - symbols) / base, "symbols": symbols,
		"recorder": (recorder[1].cpu - startUp) / recorder[0].cpu,
		"jemalloc": theirs[1].cpu / theirs[0].cpu, "dense jemalloc": theirs[2].cpu / theirs[0].cpu,
		"file": kib, "report": report,
	}, err
}

// compareLinked shows what the jumps into a linked-in allocator cost, beside the hooks for the same one shared.
func (b *bench) compareLinked() error {
	fmt.Print("churn1 on other allocators: default sampling, measured as \"running\" is.\n\n")
	const layout = "%-24s %-8s %s\n"
	fmt.Printf(layout, "", "plain s", "running")
	startUp, err := b.startUpSeconds()
	if err != nil {
		return err
	}
	for _, library := range []string{
		"libjemalloc.so", "libjemalloc_pic.a", "libtcmalloc_minimal.so", "libtcmalloc_minimal.a",
	} {
		w := workload{command: []string{filepath.Join(b.dir, "churn-other"), "1"}, prints: churnPrints}
		if err := compileChurn(w.command[0], "-l:"+library, "-lstdc++", "-lm"); err != nil {
			return err
		}
		f, err := b.medians(func() (figures, error) {
			runs, err := b.together(w, plain, b.recorded("--heap"))
			if err != nil {
				return nil, err
			}
			symbols, err := symbolSeconds(runs[1].recording())
			return figures{"plain": runs[0].cpu, "running": (runs[1].cpu - startUp - symbols) / runs[0].cpu}, err
		})
		if err != nil {
			return err
		}
		fmt.Printf(layout, library, fmt.Sprintf("%.2f", f["plain"]), fmt.Sprintf("%.3f", f["running"]))
	}
	fmt.Println()
	return nil
}

func (b *bench) compareExact() error {
	fmt.Print("Every allocation: CPU of the whole tree, with start-up and symbols, in turn on all cores.\n\n")
	const layout = "%-7s %-8s %-10s %-10s %-18s %-14s %s\n"
	fmt.Printf(layout, "", "plain s", "heaptrack", "memcensus", "to heaptrack", "file KiB", "report s")
	for _, w := range b.workloads {
		f, err := b.medians(func() (figures, error) {
			runs, err := b.inTurn(w, plain, heaptrack, b.recorded("--heap", "--heap-interval", "0"))
			if err != nil {
				return nil, err
			}
			kib, report, err := b.reportCost(runs[2].recording())
			return figures{"plain": runs[0].cpu, "heaptrack": runs[1].cpu, "ours": runs[2].cpu, "file": kib, "report": report}, err
		})
		if err != nil {
			return err
		}
		fmt.Printf(layout, w.name, fmt.Sprintf("%.2f", f["plain"]), fmt.Sprintf("%.1f", f["heaptrack"]/f["plain"]),
			fmt.Sprintf("%.1f", f["ours"]/f["plain"]), against("%.3f", f["ours"]/f["heaptrack"], w.exactTarget),
			against("%.0f", f["file"], fileTargetKiB), against("%.2f", f["report"], reportTargetSeconds))
	}
	return nil
}
