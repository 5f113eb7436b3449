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

func TestPrometheusScrapesTheRightFigure(t *testing.T) {
	promtool, rules, dir := testenv.Program(t, "promtool"), testenv.Repo("packaging", "alerts.yml"), t.TempDir()
	program := harness.StartStepper(t, "a\"}\n\\\xff", "64")
	agent := harness.StartAgent(t, "--interval", "200ms", program.PID())
	const name = `a"}?\?`
	awaitFootprint(t, agent, name, 64)

	lint := exec.Command(promtool, "check", "metrics")
	_, page := agent.Get("/metrics")
	lint.Stdin = strings.NewReader(page)
	harness.Run(t, lint)
	if strings.Contains(page, `"`+program.PID()+`"`) || !strings.Contains(page, "process_cpu_seconds_total") {
		t.Errorf("the page has a pid, or lacks the agent's cost:\n%s", page)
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
`, rules)))

	address := fmt.Sprint("127.0.0.1:", harness.FreePorts(1)[0])
	harness.Start(t, exec.Command(testenv.Program(t, "prometheus"), "--web.listen-address", address, "--storage.tsdb.path", dir,
		"--config.file", writeConfig(t, filepath.Join(dir, "prometheus.yml"), `
rule_files: [%s]
scrape_configs:
  - {job_name: memcensus, scrape_interval: 1s, authorization: {credentials: %s}, static_configs: [{targets: ["%s"]}]}
`, rules, harness.AgentToken, strings.TrimPrefix(agent.URL, "http://"))))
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
