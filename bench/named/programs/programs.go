//go:build linux

// Package programs runs real programs that hold 200 MiB or more, and measures how much of that has a name.
package programs

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/testenv"
)

// Program is one workload.
type Program struct {
	Name string
	// Planted lists functions that hold most of its memory, which the answer under --heap must name.
	Planted []string
	// prepare builds it in a folder, and returns the command that runs it there.
	prepare func(dir string) ([]string, error)
	// load fills a server through the Unix socket "socket" in its folder, and keeps the returned
	// connection open. Without it, the program says "ready" and ends with its standard input.
	load func(dir string) (io.Closer, error)
}

// All lists the programs.
var All = []Program{
	{Name: "Redis", load: loadRedis, prepare: command(
		"redis-server", "--port", "0", "--unixsocket", "socket", "--save", "", "--enable-debug-command", "yes")},
	{Name: "PostgreSQL", load: sortInPostgres, prepare: preparePostgres},
	{Name: "memcached", load: loadMemcached, prepare: command("memcached", "-u", "nobody", "-m", "1024", "-s", "socket")},
	{Name: "nginx", load: askNginx, prepare: command("nginx", "-e", "stderr", "-p", ".", "-c", source("nginx.conf"))},
	{Name: "Ruby", prepare: command("ruby", source("orders.rb"))},
	{Name: "PHP", prepare: command("php", "-d", "memory_limit=-1", source("orders.php"))},
	{Name: "Python", Planted: []string{"load_orders", "build_index"}, prepare: command("/usr/bin/python3", source("orders.py"))},
	{Name: "Python with pandas", Planted: []string{"load_orders"}, prepare: preparePandas},
	{Name: "Erlang", prepare: command("escript", source("orders.escript"))},
	{Name: ".NET", prepare: prepareDotnet},
	{
		Name: "Rust", Planted: []string{"load_orders", "build_index"},
		prepare: compiled("rustc", "-O", "-g", source("orders.rs")),
	},
	{
		Name: "Rust with jemalloc", Planted: []string{"load_orders", "build_index"},
		prepare: compiled("rustc", "-O", "-g", "--cfg", "jemalloc", "-C", "link-args=-l:libjemalloc_pic.a -lm -lc", source("orders.rs")),
	},
	{
		Name: "C++", Planted: []string{"load_orders", "build_index"},
		prepare: compiled("g++", "-O2", "-g", source("orders.cc")),
	},
	{Name: "JVM", Planted: []string{"fillPool", "loadOrders"}, prepare: prepareJava},
	{Name: "Node", Planted: []string{"fillPool", "loadOrders"}, prepare: command("node", source("orders.js"))},
}

func source(name string) string { return testenv.Repo("bench", "named", "programs", "testdata", name) }

func command(args ...string) func(string) ([]string, error) {
	return func(string) ([]string, error) { return args, nil }
}

func compiled(compiler ...string) func(string) ([]string, error) {
	return func(dir string) ([]string, error) {
		_, err := output(dir, append(compiler, "-o", "orders")...)
		return []string{filepath.Join(dir, "orders")}, err
	}
}

func prepareJava(dir string) ([]string, error) {
	_, err := output(dir, "javac", "-d", ".", source("Orders.java"))
	return []string{"java", "Orders"}, err
}

func preparePandas(string) ([]string, error) {
	versions, _ := testenv.AllVersions()
	i := slices.IndexFunc(versions, func(v testenv.Version) bool { return v.Name == "pydata" && v.IsInstalled() })
	if i < 0 {
		return nil, fmt.Errorf("%w: pandas", ErrMissing)
	}
	return []string{filepath.Join(versions[i].Dir, "bin", "python3"), source("frames.py")}, nil
}

// prepareDotnet calls the compiler itself, since `dotnet build` would look for packages.
func prepareDotnet(dir string) ([]string, error) {
	versions, _ := testenv.AllVersions()
	version := versions[slices.IndexFunc(versions, func(v testenv.Version) bool { return v.Name == ".NET" })]
	home := filepath.Join(version.Dir, "lib", "dotnet")
	compilers, _ := filepath.Glob(home + "/sdk/*/Roslyn/bincore/csc.dll")
	libraries, _ := filepath.Glob(home + "/packs/Microsoft.NETCore.App.Ref/*/ref/*")
	if len(compilers) == 0 || len(libraries) == 0 {
		return nil, fmt.Errorf("%w: .NET", ErrMissing)
	}
	dotnet := []string{"env", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1", home + "/dotnet"}
	config := fmt.Sprintf(`{"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "%s.0.0"}}}`, version.Number)
	if err := os.WriteFile(filepath.Join(dir, "Orders.runtimeconfig.json"), []byte(config), 0o644); err != nil {
		return nil, err
	}
	_, err := output(dir, slices.Concat(dotnet, []string{
		compilers[0], "-optimize", "-out:Orders.dll", "-lib:" + libraries[0],
		"-r:System.Runtime.dll,System.Collections.dll,System.Console.dll", source("Orders.cs"),
	})...)
	return append(dotnet, "Orders.dll"), err
}

// postgres returns a command of PostgreSQL, which refuses to run as root.
func postgres(name string, args ...string) []string {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name)
	args = append([]string{append(found, name)[0]}, args...)
	if os.Geteuid() == 0 && found != nil {
		return append([]string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}, args...)
	}
	return args
}

func preparePostgres(dir string) ([]string, error) {
	_, err := output(dir, postgres("initdb", "--no-sync", "--no-locale", "-A", "trust", "-U", "postgres", "data")...)
	return postgres("postgres", "-D", "data", "-k", dir, "-h", "", "-F", "-c", "work_mem=1GB", "-c", "jit=off"), err
}

// sortInPostgres leaves a cursor open on a large sort.
func sortInPostgres(dir string) (io.Closer, error) {
	psql := postgres("psql", "-XqtA", "-h", dir, "-U", "postgres")
	if err := eventually(func() error { _, err := output(dir, append(psql, "-c", "select 1")...); return err }); err != nil {
		return nil, err
	}
	session, err := start(dir, psql)
	if err != nil {
		return nil, err
	}
	_, _ = io.WriteString(session.input, `begin; declare sorted cursor for select 'ready' from
		(select repeat('x', 400) || -generate_series(1, 500000) as note order by 1 offset 0) as notes where note > '';
		fetch 1 from sorted;
`)
	return session, session.awaitReady()
}

func loadRedis(dir string) (io.Closer, error) {
	return converse(dir, "+OK", func(w *bufio.Writer) { _, _ = w.WriteString("DEBUG POPULATE 600000 order 300\r\n") })
}

func loadMemcached(dir string) (io.Closer, error) {
	return converse(dir, "VERSION", func(w *bufio.Writer) {
		note := strings.Repeat("x", 2000)
		for id := range 100_000 {
			_, _ = fmt.Fprintf(w, "set order:%d 0 0 %d noreply\r\n%s\r\n", id, len(note), note)
		}
		_, _ = w.WriteString("version\r\n")
	})
}

func askNginx(dir string) (io.Closer, error) {
	return converse(dir, "HTTP/1.1 200", func(w *bufio.Writer) { _, _ = w.WriteString("GET / HTTP/1.0\r\n\r\n") })
}
