package compat

import (
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/memcensus/memcensus/internal/analysis/budget"
	"github.com/memcensus/memcensus/internal/cli"
	"github.com/memcensus/memcensus/internal/daemon/serveconfig"
	"github.com/memcensus/memcensus/test/harness"
)

func (s surface) addCommands() { s.addCommand(cli.Commands()) }

func (s surface) addCommand(command *cobra.Command) {
	path := command.CommandPath()
	s.add("command", path)
	addFlag := func(flag *pflag.Flag) {
		value := []string{"VALUE"}
		if flag.NoOptDefVal != "" {
			value = nil
		}
		s.add(append([]string{"flag", path, "--" + flag.Name}, value...)...)
		if flag.Shorthand != "" {
			s.add("flag", path, "-"+flag.Shorthand, "for", "--"+flag.Name)
		}
		for _, choice := range choicesOf(command, flag.Name) {
			s.add("choice", path, "--"+flag.Name, choice)
		}
	}
	command.LocalFlags().VisitAll(addFlag)
	command.InheritedFlags().VisitAll(addFlag)
	for _, sub := range command.Commands() {
		if !sub.Hidden {
			s.addCommand(sub)
		}
	}
}

// choicesOf returns the words that a flag takes.
func choicesOf(command *cobra.Command, flag string) []string {
	complete, has := command.GetFlagCompletionFunc(flag)
	placeholder, _ := pflag.UnquoteUsage(command.Flag(flag))
	// These are completed with whatever runs.
	if !has || placeholder == "PID" || placeholder == "PATTERN" {
		return nil
	}
	choices, _ := complete(command, nil, "")
	return choices
}

// emptyServer stands in for a ClickHouse that has no rows.
func emptyServer(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`{"meta": [{"name": "program", "type": "String"}], "data": []}`))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (s surface) addTables(t *testing.T) {
	const recording, heap = "testdata/0.1/every-record.census", "testdata/small.heapsnapshot"
	addColumns := func(table string, args ...string) {
		header, _, _ := strings.Cut(harness.Memcensus(t, append(args, "--format", "csv")...).Stdout, "\n")
		for column := range strings.SplitSeq(strings.TrimSpace(header), ",") {
			s.add("column", args[0], table, column)
		}
	}
	tablesOf := func(name string) []string {
		command, _, err := cli.Commands().Find([]string{name})
		must(t, err)
		return choicesOf(command, "table")
	}
	for _, table := range tablesOf("report") {
		addColumns(table, "report", recording, "--table", table)
	}
	for _, table := range tablesOf("diff") {
		file := recording
		if table == "classes" || table == "objects" {
			file = heap
		}
		addColumns(table, "diff", file, file, "--table", table)
	}
	for _, table := range tablesOf("heap") {
		args := []string{"heap", heap, "--table", table}
		if slices.Contains([]string{"path", "fields", "referrers"}, table) {
			args = append(args, "--object", "3")
		}
		addColumns(table, args...)
	}
	addColumns("budgets", "check", recording, "--max-peak", "1G", "--allow-gaps", "--table", "budgets")

	server := "--clickhouse=" + emptyServer(t)
	addColumns("largest", "fleet", server, "--paths")
	addColumns("outliers", "fleet", "outliers", server, "--paths")
	addColumns("change", "fleet", "change", server, "--paths", "--ago", "1d")
}

func (s surface) addClickHouse(t *testing.T) {
	tables := regexp.MustCompile(`(?s)CREATE TABLE IF NOT EXISTS memcensus\.(\w+) \((.*?)\n\)`)
	column := regexp.MustCompile(`(\w+) (\w+(?:\([^)]*\))?)`)
	for _, table := range tables.FindAllStringSubmatch(harness.Memcensus(t, "fleet", "schema").Stdout, -1) {
		for _, match := range column.FindAllString(table[2], -1) {
			s.add("clickhouse", table[1], match)
		}
	}
}

func (s surface) addSettings() {
	s.addKeys("serve", "", reflect.TypeFor[serveconfig.Config]())
	s.addKeys("budget", "", reflect.TypeFor[budget.Set]())
}

func (s surface) addKeys(file, prefix string, table reflect.Type) {
	for _, field := range reflect.VisibleFields(table) {
		key := field.Tag.Get("toml")
		if key == "" || key == "-" {
			continue
		}
		s.add("setting", file, prefix+key)
		if field.Type.Kind() == reflect.Slice && field.Type.Elem().Kind() == reflect.Struct {
			s.addKeys(file, prefix+key+".", field.Type.Elem())
		}
	}
}
