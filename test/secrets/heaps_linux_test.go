package secrets

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// exportHeap runs a command that writes the file dump, and returns the text of its page.
func exportHeap(t *testing.T, dump string, args ...string) string {
	command := exec.Command(testenv.Program(t, args[0]), args[1:]...)
	command.Env = []string{}
	harness.Run(t, command)
	harness.Memcensus(t, "export", dump, "-o", dump+".html")
	return decodeFile(t, dump+".html")
}

func TestThePageOfASnapshotHasNoKeysOrSecretAddresses(t *testing.T) {
	t.Parallel()
	dump := filepath.Join(t.TempDir(), "node.heapsnapshot")
	page := exportHeap(t, dump, "node", "-e", `const [dump, secret, customer] = process.argv.slice(1), big = () => new Array(3e5).fill(1.5);
		globalThis.openSessions = {[customer + "@example.org"]: big(), ["https://h/?token=" + secret]: big()};
		globalThis.loaded = vm.runInThisContext("(function () {})//" + "x".repeat(3e6), {filename: "https://h/a.js?token=" + secret});
		v8.writeHeapSnapshot(dump)`, dump, password, customer)
	search(t, "the page", page, []string{".openSessions", "a.js?token=***"}, customer+"@")
	answer := harness.Memcensus(t, "heap", dump, "--table", "retainers", "--format", "json").Stdout
	search(t, "the answer", answer, []string{customer + "@example.org", "https://h/?token=***"})
}

func TestThePageOfAJavaHeapHasNoValues(t *testing.T) {
	t.Parallel()
	const card = "4111111111111111"
	dump, source := filepath.Join(t.TempDir(), "java.hprof"), filepath.Join(t.TempDir(), "Account.java")
	must(t, os.WriteFile(source, []byte(`public class Account {
		static Account held = new Account();
		long card; String password; byte[] history = new byte[30 << 20];
		public static void main(String[] args) throws Exception {
			held.card = Long.parseLong(args[1]); held.password = args[2];
			java.lang.management.ManagementFactory.getPlatformMXBean(com.sun.management.HotSpotDiagnosticMXBean.class).dumpHeap(args[0], true);
		}
	}`), 0o600))
	search(t, "the page", exportHeap(t, dump, "java", source, dump, card, password), []string{".history"}, card)
}
