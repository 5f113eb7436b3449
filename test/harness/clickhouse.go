package harness

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/store/clickhouse"
)

// FreePorts returns ports of the loopback that nobody listened on a moment ago.
func FreePorts(count int) (ports []int) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			panic(err)
		}
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports
}

// ClickHouse is Debian's server, with the user "writer" and this password. The user
// "reader" has none, and is read-only.
const (
	ClickHouseServer   = "/usr/sbin/clickhouse-server"
	ClickHousePassword = "s3cret-for-tests"
)

// ClickHouseEnv gives memcensus the credentials.
var ClickHouseEnv = []string{"MEMCENSUS_CLICKHOUSE_USER=writer", "MEMCENSUS_CLICKHOUSE_PASSWORD=" + ClickHousePassword}

// Shard is one server of the cluster "fleet".
type Shard struct {
	URL    string
	config string
}

// Command starts the server, also again after it was killed.
func (s Shard) Command() *exec.Cmd { return exec.Command(ClickHouseServer, "--config-file", s.config) }

// ConfigureShards sets up servers that listen on the loopback and keep their data in dir.
func ConfigureShards(dir string, count int) (shards []Shard, err error) {
	ports := FreePorts(2 * count)
	var cluster strings.Builder
	for i := range count {
		fmt.Fprintf(&cluster, "<shard><replica><host>127.0.0.1</host><port>%d</port><user>writer</user><password>%s</password></replica></shard>", ports[count+i], ClickHousePassword)
	}
	for i := range count {
		own := filepath.Join(dir, fmt.Sprint("shard", i))
		shards = append(shards, Shard{fmt.Sprint("http://127.0.0.1:", ports[i]), own + ".xml"})
		if err := os.WriteFile(own+".xml", fmt.Appendf(nil, `<yandex>
<listen_host>127.0.0.1</listen_host><http_port>%d</http_port><tcp_port>%d</tcp_port>
<path>%s/</path><logger><level>error</level><console>1</console></logger>
<mark_cache_size>67108864</mark_cache_size><timezone>UTC</timezone>
<remote_servers><fleet>%s</fleet></remote_servers>
<profiles><default/><reading><readonly>1</readonly></reading></profiles><quotas><default/></quotas>
<users><writer><password>%s</password><networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota></writer>
<reader><password/><networks><ip>127.0.0.1</ip></networks><profile>reading</profile><quota>default</quota></reader></users>
</yandex>`, ports[i], ports[count+i], own, cluster.String(), ClickHousePassword), 0o600); err != nil {
			return nil, err
		}
	}
	return shards, nil
}

// Client returns a client of the server, once that answers.
func (s Shard) Client(ctx context.Context) (client *clickhouse.Client, err error) {
	client = &clickhouse.Client{User: "writer", Password: ClickHousePassword}
	err = client.UnmarshalText([]byte(s.URL))
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		err = client.Exec(ctx, "SELECT 1")
		if err == nil {
			break
		}
	}
	return client, err
}
