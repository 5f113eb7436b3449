package compat

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// addProtobuf lists the control calls and the records of a file.
func (s surface) addProtobuf() {
	protoregistry.GlobalFiles.RangeFiles(func(file protoreflect.FileDescriptor) bool {
		if !strings.HasPrefix(string(file.Package()), "memcensus.") {
			return true
		}
		for i := range file.Services().Len() {
			methods := file.Services().Get(i).Methods()
			for j := range methods.Len() {
				method := methods.Get(j)
				s.add("rpc", string(method.FullName()), string(method.Input().Name()), string(method.Output().Name()))
			}
		}
		s.addTypes(file.Messages(), file.Enums())
		return true
	})
}

func (s surface) addTypes(messages protoreflect.MessageDescriptors, enums protoreflect.EnumDescriptors) {
	for i := range enums.Len() {
		for j := range enums.Get(i).Values().Len() {
			value := enums.Get(i).Values().Get(j)
			s.add("proto", string(value.FullName()), "=", fmt.Sprint(value.Number()))
		}
	}
	for i := range messages.Len() {
		message := messages.Get(i)
		for j := range message.Fields().Len() {
			field := message.Fields().Get(j)
			kind := field.Kind().String()
			if field.Message() != nil {
				kind = string(field.Message().Name())
			}
			s.add("proto", string(field.FullName()), "=", fmt.Sprint(field.Number()), field.Cardinality().String(), kind)
		}
		s.addTypes(message.Messages(), message.Enums())
	}
}

// routes are tried, since a ServeMux does not list them.
var routes = []string{"/", "/metrics", "/view/PROGRAM/RECORDING/"}

// addAgent lists what a running `serve` answers.
func (s surface) addAgent(t *testing.T) {
	program := fmt.Sprint("compat", os.Getpid())
	harness.StartStepper(t, program, "4")
	daemon := harness.StartDaemon(t, "--name", "^"+program+"$", "--group-by", "program", "--interval", "100ms", "--clickhouse", emptyServer(t))
	var scrape string
	harness.Eventually(t, "the agent has a ledger", func() bool {
		_, scrape = daemon.Get("/metrics")
		return strings.Contains(scrape, "_ledger_bytes{")
	})
	s.addMetrics(t, scrape)

	var list struct {
		Programs []struct{ Recordings []struct{ ID string } }
	}
	harness.Eventually(t, "the agent has a recording", func() bool {
		daemon.Call("ListPrograms", "{}", &list)
		return len(list.Programs) > 0 && len(list.Programs[0].Recordings) > 0
	})
	names := strings.NewReplacer("PROGRAM", base64.RawURLEncoding.EncodeToString([]byte(program)), "RECORDING", list.Programs[0].Recordings[0].ID)
	for _, route := range routes {
		if status, _ := daemon.Get(names.Replace(route)); status == http.StatusOK {
			s.add("route GET", route)
		}
	}
}

func (s surface) addMetrics(t *testing.T, scrape string) {
	for _, match := range regexp.MustCompile(`(?m)^# TYPE (memcensus_\w+) (\w+)`).FindAllStringSubmatch(scrape, -1) {
		if match[1] != limitMetric {
			s.add("metric", match[1], match[2])
		}
	}
	label := regexp.MustCompile(`(\w+)="(?:[^"\\]|\\.)*"`)
	for _, series := range regexp.MustCompile(`(?m)^(memcensus_\w+)\{(.*)\}`).FindAllStringSubmatch(scrape, -1) {
		for _, match := range label.FindAllStringSubmatch(series[2], -1) {
			if series[1] != limitMetric {
				s.add("metric", series[1], "label", match[1])
			}
		}
	}
	sources, _ := filepath.Glob(testenv.Repo("internal/daemon/metrics/*.go"))
	for _, source := range sources {
		if strings.Contains(readFile(t, source), strings.TrimPrefix(limitMetric, "memcensus_")+`"`) {
			s.add("metric", limitMetric)
		}
	}
}

// limitMetric is scraped only inside a cgroup that has a limit, so it is looked for in the source.
const limitMetric = "memcensus_memory_limit_bytes"
