// Fleet times the questions of `memcensus fleet` over 1,000 simulated hosts in two
// shards. It exits with 1 if one takes over 2 s.
//
//	go run ./bench/fleet
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/store/clickhouse"
	"github.com/memcensus/memcensus/test/harness"
)

const (
	hosts, programs, paths, hours = 1000, 5, 20, 24
	most                          = 2 * time.Second
)

var questions = []string{
	"", "--paths", "outliers", "change version=1 version=2", "change --ago 12h",
	"--since 1d", "--paths --since 1d", "outliers --since 1d", "change version=1 version=2 --since 1d", "change version=1 version=2 --since 1d --paths",
}

func main() {
	log.SetFlags(0)
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "memcensus-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // temporary
	memcensus, err := harness.Build(dir)
	if err != nil {
		return err
	}
	shards, err := harness.ConfigureShards(dir, 2)
	if err != nil {
		return err
	}
	for i, shard := range shards {
		server := shard.Command()
		if err := server.Start(); err != nil {
			return err
		}
		defer server.Process.Kill() //nolint:errcheck // it is ours, and running
		if err := fill(ctx, shard, i); err != nil {
			return err
		}
	}
	var missed error
	for _, question := range questions {
		best := time.Hour
		for range 3 {
			command := exec.Command(memcensus, append(strings.Fields("fleet "+question), "--clickhouse", shards[0].URL)...)
			command.Env = harness.ClickHouseEnv
			began := time.Now()
			if output, err := command.CombinedOutput(); err != nil || !strings.Contains(string(output), "program") {
				return errors.Join(err, fmt.Errorf("fleet %s gave %s", question, output))
			}
			best = min(best, time.Since(began))
		}
		fmt.Printf("%5.2f s  fleet %s\n", best.Seconds(), question)
		if best > most {
			missed = errors.New("a question took over 2 s")
		}
	}
	return missed
}

// fill gives a shard every other host, with a dump an hour: the questions read only
// the hourly peaks, whose number does not depend on the dumps'. Half of the hosts
// change their version at noon, and one in a hundred is three times as large.
func fill(ctx context.Context, shard harness.Shard, index int) error {
	client, err := shard.Client(ctx)
	if err != nil {
		return err
	}
	const common = "today(), n, 0, now() - 3600 * ago, concat('host-', toString(h)), concat('program-', toString(p)), " +
		"[concat('version=', toString(1 + (ago < 12 AND h % 4 < 2))), 'region=eu']"
	const size = "(1 + p) * (100000000 + intHash32(n) % 5000000) * (h % 100 = 7 ? 3 : 1)"
	numbers := func(each int) string {
		return fmt.Sprintf(" FROM (SELECT number AS n, n %% %d * 2 + %d AS h, intDiv(n, %[1]d) %% %[3]d AS p, intDiv(n, %d) %% %d AS ago, intDiv(n, %d) AS leaf FROM numbers(%d))",
			hosts/2, index, programs, hosts/2*programs, hours, hosts/2*programs*hours, hosts/2*programs*hours*each)
	}
	for _, statement := range append(clickhouse.Schema(client.Database, "fleet"),
		"INSERT INTO memcensus.dumps_local SELECT "+common+", 'periodic', 'detailed', "+size+", 0, 4, 0"+numbers(1),
		"INSERT INTO memcensus.ledger_local SELECT "+common+", concat('go/heap/subsystem-', toString(leaf)), intDiv("+size+", 20), 0"+numbers(paths),
		"OPTIMIZE TABLE memcensus.peaks_local",
	) {
		if err := client.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
