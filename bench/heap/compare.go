//go:build linux

package main

import "fmt"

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
	return fmt.Sprintf(format+" (%g) %-4s", figure, target, verdict)
}

// startUpSeconds returns what profiling a program that does nothing costs, symbols aside.
func (b *bench) startUpSeconds() (float64, error) {
	figures, err := b.medians(func() ([]float64, error) {
		runs, err := b.together(workload{command: []string{"true"}}, plain, b.profiled())
		if err != nil {
			return nil, err
		}
		return []float64{runs[1].cpu - runs[0].cpu}, nil
	})
	if err != nil {
		return 0, err
	}
	return figures[0], nil
}

func (b *bench) compareSampled() error {
	startUp, err := b.startUpSeconds()
	if err != nil {
		return err
	}
	fmt.Printf("Default sampling: CPU of the whole tree as a ratio to the plain run, both at once on one core.\n"+
		"\"running\" leaves out start-up (%.0f ms) and symbols. jemalloc's profiler is compared with plain jemalloc.\n\n", 1000*startUp)
	const layout = "%-8s %-8s %-19s %-8s %-7s %-11s %-11s %-17s %s\n"
	fmt.Printf(layout, "", "plain s", "running", "symbols", "in all", "jemalloc", "jemalloc", "file KiB", "report s")
	fmt.Printf(layout, "", "", "", "ms", "", "512 KiB", "64 KiB", "", "")
	for _, w := range b.workloads {
		f, err := b.medians(func() ([]float64, error) { return b.sampledRound(w, startUp) })
		if err != nil {
			return err
		}
		fmt.Printf(layout, w.name, fmt.Sprintf("%.2f", f[0]), against("%.3f", f[1], w.sampledTarget),
			fmt.Sprintf("%.0f", 1000*f[2]), fmt.Sprintf("%.3f", f[3]), fmt.Sprintf("%.3f", f[4]), fmt.Sprintf("%.3f", f[5]),
			against("%.0f", f[6], fileTargetKiB), against("%.2f", f[7], reportTargetSeconds))
	}
	fmt.Println()
	return nil
}

// sampledRound runs the two profilers in separate groups. Each rival on the core
// stretches the wall time, and with it the number of the recorder's polls.
func (b *bench) sampledRound(w workload, startUp float64) ([]float64, error) {
	ours, err := b.together(w, plain, b.profiled())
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
	return []float64{
		base, (all - startUp - symbols) / base, symbols, all / base,
		theirs[1].cpu / theirs[0].cpu, theirs[2].cpu / theirs[0].cpu, kib, report,
	}, err
}

func (b *bench) compareExact() error {
	fmt.Print("Every allocation: CPU of the whole tree, with start-up and symbols, in turn on all cores.\n\n")
	const layout = "%-8s %-8s %-10s %-10s %-19s %-17s %s\n"
	fmt.Printf(layout, "", "plain s", "heaptrack", "memcensus", "to heaptrack", "file KiB", "report s")
	for _, w := range b.workloads {
		f, err := b.medians(func() ([]float64, error) {
			runs, err := b.inTurn(w, plain, heaptrack, b.profiled("--heap-interval", "0"))
			if err != nil {
				return nil, err
			}
			kib, report, err := b.reportCost(runs[2].recording())
			return []float64{runs[0].cpu, runs[1].cpu, runs[2].cpu, kib, report}, err
		})
		if err != nil {
			return err
		}
		fmt.Printf(layout, w.name, fmt.Sprintf("%.2f", f[0]), fmt.Sprintf("%.1f", f[1]/f[0]), fmt.Sprintf("%.1f", f[2]/f[0]),
			against("%.3f", f[2]/f[1], w.exactTarget), against("%.0f", f[3], fileTargetKiB), against("%.2f", f[4], reportTargetSeconds))
	}
	return nil
}
