//go:build linux

package main

import (
	"fmt"
	"path/filepath"
	"regexp"
	"time"
)

func (l *lab) compareSnap() error {
	return l.withForkload("-n 200 -m 500 -k 1 -c 2 -s 2 -f 1", func(pid string) error {
		cpu, err := medianCPU(5,
			[]string{"smem", "-t", "-P", "^" + regexp.QuoteMeta(l.forkload)},
			[]string{l.memcensus, "snap", pid},
			[]string{l.memcensus, "snap", "--detail", "light", pid},
			[]string{"ps", "-o", "rss,pss,uss", "--pid", pid, "--ppid", pid},
		)
		if err != nil {
			return err
		}
		smem, detailed, light, ps := cpu[0], cpu[1], cpu[2], cpu[3]
		l.report("snap / smem, 200 processes x 500 mappings", float64(detailed)/float64(smem), 0.33, "", fmt.Sprintf("(%v / %v)", detailed, smem))
		l.report("snap --detail light / smem", float64(light)/float64(smem), 0.1, "", fmt.Sprintf("(%v; ps takes %v)", light, ps))
		return nil
	})
}

// scaleUp compares the cost for each process in a small group and in a large one.
func (l *lab) scaleUp() error {
	const small, large = 250, 2000
	cpu := map[int][]time.Duration{}
	for _, count := range []int{small, large} {
		err := l.withForkload(fmt.Sprintf("-n %d -k 0 -c 1 -s 1 -f 0", count-1), func(pid string) (err error) {
			cpu[count], err = medianCPU(3,
				[]string{l.memcensus, "snap", pid},
				[]string{l.memcensus, "record", "--duration", "5s", "--force", "-o", filepath.Join(l.dir, "scale.census"), pid},
			)
			return err
		})
		if err != nil {
			return err
		}
	}
	for i, what := range []string{"snap", "record for 5 s"} {
		growth := float64(cpu[large][i]) / float64(cpu[small][i]) * small / large
		l.report(what+", CPU a process at 2,000 / 250", growth, 1.25, "", fmt.Sprintf("(%v / %v)", cpu[large][i], cpu[small][i]))
	}
	return nil
}
