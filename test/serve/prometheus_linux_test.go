package serve

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestPrometheusScrapesTheRightValue(t *testing.T) {
	promtool, rules, dir := testenv.Program(t, "promtool"), testenv.Repo("packaging", "alerts.yml"), t.TempDir()
	program := harness.StartStepper(t, "a\"}\n\\\xff", "64")
	daemon := harness.StartDaemon(t, "--interval", "200ms", program.PID())
	const name = `a"}?\?`
	awaitFootprint(t, daemon, name, 64)

	lint := exec.Command(promtool, "check", "metrics")
	_, page := daemon.Get("/metrics")
	lint.Stdin = strings.NewReader(page)
	harness.Run(t, lint)
	if strings.Contains(page, `"`+program.PID()+`"`) || !strings.Contains(page, "process_cpu_seconds_total") {
		t.Errorf("the page has a pid, or lacks the daemon's cost:\n%s", page)
	}
	harness.Run(t, exec.Command(promtool, "test", "rules", writeConfig(t, filepath.Join(dir, "test.yml"), `
rule_files: [%s]
tests:
  - interval: 1m
    input_series:
      - {series: 'memcensus_footprint_bytes{program="shop",instance="a"}', values: 95x10}
      - {series: 'memcensus_memory_limit_bytes{program="shop",instance="a"}', values: 100x10}
    alert_rule_test:
      - {eval_time: 8m, alertname: MemoryNearLimit, exp_alerts: [{
          exp_labels: {program: shop, instance: a, severity: warning}, exp_annotations: {summary: shop on a uses 95%% of its limit}}]}
  - interval: 1m
    input_series:
      - {series: 'up{instance="a"}', values: 1x30}
      - {series: 'memcensus_kills_total{program="new",instance="a"}', values: _x15 1x4}
      - {series: 'memcensus_kills_total{program="old",instance="a"}', values: 3x30}
      - {series: 'up{instance="b"}', values: 1x2 0x11 1x15}
      - {series: 'memcensus_kills_total{program="unscraped",instance="b"}', values: 3x2 stale _x11 3x15}
    alert_rule_test:
      - {eval_time: 17m, alertname: ProcessKilled, exp_alerts: [{
          exp_labels: {program: new, instance: a, severity: warning},
          exp_annotations: {summary: new on a lost a process; its last minutes are in the viewer}}]}
  - interval: 5m
    input_series:
      - {series: 'memcensus_footprint_bytes{program="warmed",instance="a"}', values: 100 300 500x70}
      - {series: 'memcensus_memory_limit_bytes{program="warmed",instance="a"}', values: 1000x72}
      - {series: 'memcensus_footprint_bytes{program="leaky",instance="a"}', values: 100+5x72}
      - {series: 'memcensus_memory_limit_bytes{program="leaky",instance="a"}', values: 1000x72}
    alert_rule_test:
      - {eval_time: 4h, alertname: MemoryWillReachLimit, exp_alerts: []}
      - {eval_time: 6h, alertname: MemoryWillReachLimit, exp_alerts: [{
          exp_labels: {program: leaky, instance: a, severity: warning}, exp_annotations: {summary: leaky on a will reach its limit within a day}}]}
`, rules)))

	address := fmt.Sprint("127.0.0.1:", harness.FreePorts(1)[0])
	harness.Start(t, exec.Command(testenv.Program(t, "prometheus"), "--web.listen-address", address, "--storage.tsdb.path", dir,
		"--config.file", writeConfig(t, filepath.Join(dir, "prometheus.yml"), `
rule_files: [%s]
scrape_configs:
  - {job_name: memcensus, scrape_interval: 1s, authorization: {credentials: %s}, static_configs: [{targets: ["%s"]}]}
`, rules, harness.DaemonToken, strings.TrimPrefix(daemon.URL, "http://"))))
	for _, query := range []string{"memcensus_footprint_bytes{program=%q}", "sum(memcensus_ledger_bytes{program=%q})", `sum(memcensus_ledger_bytes{program=%q,path=~"malloc.*"})`} {
		var answer []struct{ Value [2]any }
		harness.Eventually(t, "Prometheus answers "+query, func() bool {
			result := harness.Try(t, exec.Command(promtool, "query", "instant", "-o", "json", "http://"+address, fmt.Sprintf(query, name)))
			if result.Code() == 0 {
				harness.Decode(t, result.Stdout, &answer)
			}
			return len(answer) == 1
		})
		bytes, _ := strconv.ParseInt(fmt.Sprint(answer[0].Value[1]), 10, 64)
		harness.Near(t, query, bytes, 64*mib, 2)
	}
}
