package corpus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/memcensus/memcensus/test/harness"
)

const python = "/usr/bin/python3"

// setting is where and for how long one of Debian's programs runs.
type setting struct {
	dir    string
	length time.Duration
	words  []string
}

// debian has Debian's own programs, each under a steady load.
//
//nolint:unparam // the filters cannot fail, and share their type with the servers
var debian = map[string]func(setting) (job, error){
	"redis": setting.redis, "postgres": setting.postgres, "nginx": setting.nginx, "http.server": setting.httpServer,
	"sort": func(s setting) (job, error) {
		if s.has("unique") {
			return s.filter(120, "sort", "-u", "-k3", "-S", "12M", "-T", ".", "--parallel=1"), nil
		}
		return s.filter(200, "sort", "-S", "6M", "-T", ".", "--parallel=1"), nil
	},
	"tail": func(s setting) (job, error) { return s.filter(100, "tail", "-n", fmt.Sprint(100*s.requests()/2)), nil },
	"xz":   func(s setting) (job, error) { return s.filter(20, "xz", "-0", "-T1"), nil },
	"sed": func(s setting) (job, error) {
		return s.filter(40, "sed", "-E", "H;s/([0-9]+) /<\\1>/;0~9000{x;z;x}"), nil
	},
	"perl": func(s setting) (job, error) {
		if s.has("window") {
			return s.filter(20, "perl", "-ane", fmt.Sprintf(`push @last, [@F]; shift @last if @last > %d`, 20*s.requests()*2/5)), nil
		}
		return s.filter(40, "perl", "-ane", `$seen{$F[0] % 15000} = $_; END { print scalar keys %seen }`), nil
	},
	"sqlite": setting.sqlite,
}

func (s setting) has(word string) bool { return slices.Contains(s.words, word) }

// requests is how often repeat calls its work.
func (s setting) requests() int { return int(100 * s.length.Seconds()) }

// repeat calls work a hundred times a second.
func (s setting) repeat(work func(n int) error) error {
	const pause = 10 * time.Millisecond
	start := time.Now()
	for n := 0; time.Since(start) < s.length; n++ {
		if err := work(n); err != nil {
			return err
		}
		time.Sleep(time.Until(start.Add(time.Duration(n) * pause)))
	}
	return nil
}

// whenReady tries until a server that is starting answers.
func whenReady(try func() error) (err error) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if err = try(); err == nil {
			break
		}
	}
	return err
}

// filter feeds a command lines of a log.
func (s setting) filter(linesAtOnce int, words ...string) job {
	return job{words: words, load: func(input io.Writer) error {
		return s.repeat(func(int) error {
			var lines []byte
			for range linesAtOnce {
				lines = fmt.Appendf(lines, "%d GET /orders/%x/items?page=%d HTTP/1.1 200 %d\n", rand.IntN(1e6), rand.Uint64(), rand.IntN(50), rand.IntN(9000))
			}
			_, err := input.Write(lines)
			return err
		})
	}}
}

func (s setting) sqlite() (job, error) {
	return job{words: []string{"sqlite3", "-bail", "log.db"}, load: func(input io.Writer) error {
		_, _ = io.WriteString(input, "pragma synchronous=off; pragma cache_size=-6000; create table log(id integer primary key, body);\n")
		if s.has("index") {
			_, _ = io.WriteString(input, "pragma journal_mode=wal; pragma cache_size=-12000; create index by_body on log(body);\n")
		}
		return s.repeat(func(n int) error {
			_, err := fmt.Fprintf(input, "insert into log values(%d, randomblob(7000)); select length(body) from log where id=%d;\n", n, rand.IntN(n+1))
			return err
		})
	}}, nil
}

// redis is a cache that evicts when it is full, or one whose keys expire.
func (s setting) redis() (job, error) {
	socket, expiry := filepath.Join(s.dir, "socket"), ""
	words := []string{"redis-server", "--port", "0", "--unixsocket", socket, "--save", ""}
	switch {
	case s.has("expiry"):
		expiry = fmt.Sprint(" PX ", s.length.Milliseconds()/3)
	case s.has("lfu"):
		words = append(words, "--maxmemory", "20mb", "--maxmemory-policy", "allkeys-lfu")
	default:
		words = append(words, "--maxmemory", "16mb", "--maxmemory-policy", "allkeys-lru")
	}
	return job{words: words, isServer: true, load: func(io.Writer) error {
		var server net.Conn
		if err := whenReady(func() (err error) { server, err = net.Dial("unix", socket); return err }); err != nil {
			return err
		}
		defer server.Close() //nolint:errcheck // nothing is left to send
		go func() { _, _ = io.Copy(io.Discard, server) }()
		// Enough to fill 16 MB in half of the time.
		size := int(2 * 16e6 / (100 * s.length.Seconds()) / 4)
		return s.repeat(func(n int) (err error) {
			for i := 0; i < 4 && err == nil; i++ {
				_, err = fmt.Fprintf(server, "SET %d-%d %s%s\r\nGET %d-0\r\n", n, i, strings.Repeat("v", 1+rand.IntN(2*size)), expiry, rand.IntN(n+1))
			}
			return err
		})
	}}, nil
}

func (s setting) postgres() (job, error) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	if len(found) == 0 {
		return job{}, errors.New("PostgreSQL is not installed")
	}
	run := func(name string, args ...string) error {
		return runQuietly(harness.Unprivileged(exec.Command(filepath.Join(found[0], name), args...)))
	}
	data := filepath.Join(s.dir, "data")
	words := []string{filepath.Join(found[0], "postgres"), "-D", data, "-k", s.dir, "-h", "", "-F"}
	return job{words: words, isServer: true, load: func(io.Writer) error {
		if err := whenReady(func() error { return run("pgbench", "-h", s.dir, "-U", "postgres", "-i", "postgres") }); err != nil {
			return err
		}
		load := []string{"-c", "3", "-R", "80"}
		if s.has("reads") {
			load = []string{"-c", "5", "-R", "300", "-S", "-M", "prepared"}
		}
		return run("pgbench", append(load, "-h", s.dir, "-U", "postgres", "-T", fmt.Sprint(int(s.length.Seconds())), "postgres")...)
	}}, run("initdb", "--no-sync", "--no-locale", "-A", "trust", "-U", "postgres", data)
}

func (s setting) nginx() (job, error) {
	socket := filepath.Join(s.dir, "socket")
	config := "daemon off; pid nginx.pid; worker_processes 2; events {} http { access_log access.log; gzip on; gzip_types *;"
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		config += kind + "_temp_path temp;"
	}
	config += fmt.Sprintf("limit_req_zone $request_uri zone=z:8m rate=1000r/s; server { listen unix:%s; root .; limit_req zone=z burst=100; } }", socket)
	words := []string{"/usr/sbin/nginx", "-p", s.dir, "-c", "nginx.conf", "-e", "error.log"}
	return job{words: words, isServer: true, load: s.fetch("unix", socket, 3)}, errors.Join(s.writePage(), os.WriteFile(filepath.Join(s.dir, "nginx.conf"), []byte(config), 0o644))
}

func (s setting) httpServer() (job, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return job{}, err
	}
	words := []string{python, "-m", "http.server", "--bind", "127.0.0.1", fmt.Sprint(free.Addr().(*net.TCPAddr).Port)}
	return job{words: words, isServer: true, load: s.fetch("tcp", free.Addr().String(), 1)}, errors.Join(free.Close(), s.writePage())
}

func (s setting) writePage() error {
	return os.WriteFile(filepath.Join(s.dir, "page.txt"), []byte(strings.Repeat("a line of the page\n", 400)), 0o644)
}

func (s setting) fetch(network, address string, atOnce int) func(io.Writer) error {
	if s.has("busy") {
		atOnce *= 2
	}
	client := http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}}}
	get := func() error {
		response, err := client.Get(fmt.Sprint("http://localhost/page.txt?", rand.Uint64()))
		if err != nil {
			return err
		}
		if _, err = io.Copy(io.Discard, response.Body); response.StatusCode != http.StatusOK {
			err = errors.New(response.Status)
		}
		return errors.Join(err, response.Body.Close())
	}
	return func(io.Writer) error {
		defer client.CloseIdleConnections()
		if err := whenReady(get); err != nil {
			return err
		}
		return s.repeat(func(int) (err error) {
			for i := 0; i < atOnce && err == nil; i++ {
				err = get()
			}
			return err
		})
	}
}
