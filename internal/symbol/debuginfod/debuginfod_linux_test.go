package debuginfod

import (
	"bytes"
	"context"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/testenv"
)

const someID, otherID = "0123456789abcdef", "fedcba9876543210"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fileWith returns an ELF file that has a build id, and its list of sections at the end.
func fileWith(buildID string) []byte {
	const names, headerBytes, padding = "\x00.note.gnu.build-id\x00", 64, 1 << 18
	id, _ := hex.DecodeString(buildID)
	note := append([]byte{4, 0, 0, 0, byte(len(id)), 0, 0, 0, 3, 0, 0, 0, 'G', 'N', 'U', 0}, id...)
	var file bytes.Buffer
	for _, part := range []any{
		elf.Header64{
			Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Shoff: uint64(headerBytes + len(note) + len(names) + padding),
			Shentsize: 64, Shnum: 3, Shstrndx: 2,
		},
		note, []byte(names), make([]byte, padding), elf.Section64{},
		elf.Section64{Name: 1, Type: uint32(elf.SHT_NOTE), Off: headerBytes, Size: uint64(len(note))},
		elf.Section64{Type: uint32(elf.SHT_STRTAB), Off: uint64(headerBytes + len(note)), Size: uint64(len(names))},
	} {
		_ = binary.Write(&file, binary.LittleEndian, part)
	}
	return file.Bytes()
}

// serve starts a server on the loopback, and returns its URL and its count of requests.
func serve(t *testing.T, handle http.HandlerFunc) (string, *atomic.Int32) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		handle(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, &requests
}

func sending(content []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) }
}

func silence(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func halfThenSilence(w http.ResponseWriter, r *http.Request) {
	content := fileWith(someID)
	_, _ = w.Write(content[:len(content)/2])
	silence(w, r)
}

// setUp gives the test a cache of its own, and returns that.
func setUp(t *testing.T, urls string) string {
	dir := filepath.Join(t.TempDir(), "cache")
	t.Setenv("DEBUGINFOD_CACHE_PATH", dir)
	t.Setenv("DEBUGINFOD_URLS", urls)
	return dir
}

func fetch(buildIDs ...string) *Client {
	c := FromEnvironment()
	for _, id := range buildIDs {
		c.Start(id, "shop")
		c.Wait(context.Background())
	}
	return c
}

func entries(dir string) []string {
	names, _ := filepath.Glob(dir + "/*/*")
	return names
}

func TestTheFirstRightFileIsTakenWhateverTheOtherServersDo(t *testing.T) {
	silent, _ := serve(t, silence)
	lacking, _ := serve(t, http.NotFound)
	wrong, _ := serve(t, sending(fileWith(otherID)))
	right, requests := serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		if r.URL.Path == "/base/buildid/"+someID+"/debuginfo" && r.Header.Get("X-Team") == "a: b" && user+password == "alicesesame" {
			sending(fileWith(someID))(w, r)
		}
	})
	dir := setUp(t, strings.Join([]string{silent, lacking, wrong, "alice:sesame@" + strings.TrimPrefix(right, "http://") + "/base/"}, " "))
	headers := filepath.Join(t.TempDir(), "headers")
	must(t, os.WriteFile(headers, []byte("\nno header\nX-Team: a: b\r\n"), 0o600))
	t.Setenv("DEBUGINFOD_HEADERS_FILE", headers)
	t.Setenv("DEBUGINFOD_TIMEOUT", "0")
	for range 2 {
		c := fetch(someID)
		got, _ := os.ReadFile(c.Path(someID))
		if !bytes.Equal(got, fileWith(someID)) || c.Problems() != nil || requests.Load() != 1 || len(entries(dir)) != 1 {
			t.Errorf("got %d bytes, %q and %q after %d requests", len(got), entries(dir), c.Problems(), requests.Load())
		}
	}
}

func TestAFailureIsExplainedWithoutCredentialsAndLeavesNothingInTheCache(t *testing.T) {
	whole := fileWith(someID)
	for name, c := range map[string]struct {
		handle        http.HandlerFunc
		setting, want string
	}{
		"another build": {sending(fileWith(otherID)), "", "something other than the debug file"},
		"cut short":     {sending(whole[:len(whole)-100]), "", "something other than the debug file"},
		"a login page":  {sending([]byte("<html>")), "", "something other than the debug file"},
		"refusal":       {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }, "", "403 Forbidden"},
		"hang-up":       {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "", "EOF"},
		"too large":     {sending(whole), "DEBUGINFOD_MAXSIZE=" + strconv.Itoa(len(whole)-1), "larger than DEBUGINFOD_MAXSIZE"},
		"stalled":       {halfThenSilence, "DEBUGINFOD_TIMEOUT=1", "within DEBUGINFOD_TIMEOUT"},
		"too slow":      {halfThenSilence, "DEBUGINFOD_MAXTIME=1", "longer than DEBUGINFOD_MAXTIME"},
	} {
		t.Run(name, func(t *testing.T) {
			address, _ := serve(t, c.handle)
			dir := setUp(t, strings.Replace(address, "//", "//SECRET:SECRET@", 1)+"/SECRET?key=SECRET ftp://SECRET http://SECRET:1/SECRET@127.0.0.1")
			if name, value, found := strings.Cut(c.setting, "="); found {
				t.Setenv(name, value)
			}
			client := fetch(someID)
			said := strings.Join(append(client.Problems(), client.Unfetched(someID)), "\n")
			if !strings.Contains(said, c.want) || !strings.Contains(said, "entry 3 of") || strings.Contains(said, "SECRET") || entries(dir) != nil {
				t.Errorf("the cache has %q after:\n%s", entries(dir), said)
			}
		})
	}
}

func TestARedirectTakesNoCredentialsToAnotherServer(t *testing.T) {
	storage, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if told := fmt.Sprint(r.URL, r.Header); strings.Contains(told, "SECRET") {
			t.Errorf("the other server is told %s", told)
		}
		sending(fileWith(someID))(w, r)
	})
	front, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Private-Token") != "SECRET":
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Path == "/moved":
			http.Redirect(w, r, storage, http.StatusFound)
		default:
			http.Redirect(w, r, "/moved?key=SECRET", http.StatusFound)
		}
	})
	setUp(t, front)
	headers := filepath.Join(t.TempDir(), "headers")
	must(t, os.WriteFile(headers, []byte("Private-Token: SECRET\n"), 0o600))
	t.Setenv("DEBUGINFOD_HEADERS_FILE", headers)
	if c := fetch(someID); c.Path(someID) == "" {
		t.Errorf("the file has not come: %q", c.Problems())
	}
}

func TestASilentServerIsWaitedForOnce(t *testing.T) {
	address, requests := serve(t, silence)
	setUp(t, address)
	t.Setenv("DEBUGINFOD_TIMEOUT", "1")
	if c := fetch(someID, otherID); requests.Load() > 1 || len(c.Problems()) != 1 || c.Unfetched(otherID) == "" {
		t.Errorf("%d requests gave %q", requests.Load(), c.Problems())
	}
}

func TestGivingUpLeavesNoPartOfAFile(t *testing.T) {
	address, requests := serve(t, halfThenSilence)
	dir := setUp(t, address)
	c := FromEnvironment()
	c.Start(someID, "shop")
	for c.Progress() != "shop, 128 KiB" {
		time.Sleep(time.Millisecond)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	cancel(errors.New("enough"))
	c.Wait(ctx)
	c.Start(otherID, "shop")
	if c.IsBusy() || c.Unfetched(someID) != "enough" || entries(dir) != nil || requests.Load() != 1 {
		t.Errorf("it says %q, and the cache has %q", c.Unfetched(someID), entries(dir))
	}
}

func TestAMissIsRememberedForAsLongAsTheCacheSays(t *testing.T) {
	address, requests := serve(t, http.NotFound)
	dir := setUp(t, address)
	fetch(someID)
	if c := fetch(someID); requests.Load() != 1 || c.Problems() != nil || c.Unfetched(someID) != errNotFound.Error() {
		t.Errorf("%d requests gave %q", requests.Load(), c.Problems())
	}
	must(t, os.WriteFile(dir+"/cache_miss_s", []byte("0\n"), 0o600))
	if fetch(someID); requests.Load() != 2 {
		t.Error("the miss was not forgotten")
	}
}

func TestNothingIsAskedForAMadeUpIDOrAgainstAPolicy(t *testing.T) {
	address, requests := serve(t, http.NotFound)
	dir := setUp(t, address)
	fetch("", "ab", "../../abcd", "ABCDEF", "abcde", "abcd?x", strings.Repeat("ab", 65))
	t.Setenv("DEBUGINFOD_URLS", "ima:enforcing "+address+" ima:ignore")
	problems := fetch(someID).Problems()
	t.Setenv("DEBUGINFOD_URLS", "")
	fetch(someID)
	if _, err := os.Stat(dir); err == nil || requests.Load() != 0 || len(problems) != 1 {
		t.Errorf("%d requests were made, or the cache was; %q", requests.Load(), problems)
	}
}

func TestTheCacheIsWhereElfutilsHasIt(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("DEBUGINFOD_CACHE_PATH", "")
	expect := func(want string) {
		t.Helper()
		if got := findCache(); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	t.Setenv("XDG_CACHE_HOME", "")
	expect(home + "/.cache/debuginfod_client")
	t.Setenv("XDG_CACHE_HOME", "/xdg")
	expect("/xdg/debuginfod_client")
	must(t, os.Mkdir(home+"/.debuginfod_client_cache", 0o700))
	expect(home + "/.debuginfod_client_cache")
}

// folderWith returns the URL of a folder that is laid out like a server.
func folderWith(t *testing.T, buildIDs ...string) string {
	dir := t.TempDir()
	for _, id := range buildIDs {
		must(t, os.MkdirAll(dir+"/buildid/"+id, 0o700))
		must(t, os.WriteFile(dir+"/buildid/"+id+"/debuginfo", fileWith(id), 0o600))
	}
	return "file://" + dir
}

func TestOnlyFilesThatWentUnusedAreCleanedAway(t *testing.T) {
	dir := setUp(t, folderWith(t, someID, otherID, "abcd"))
	fetch(someID, otherID)
	longAgo := time.Now().Add(-8 * 24 * time.Hour)
	must(t, os.Chtimes(dir+"/cache_clean_interval_s", longAgo, longAgo))
	must(t, os.Chtimes(dir+"/"+someID+"/debuginfo", longAgo, time.Time{}))
	must(t, os.Chtimes(dir+"/"+otherID+"/debuginfo", time.Time{}, longAgo))
	if c := fetch("abcd"); c.Path(someID) != "" || c.Path(otherID) == "" || c.Path("abcd") == "" {
		t.Errorf("the cache has %q", entries(dir))
	}
}

func TestRootWritesIntoAUsersCacheAsThatUser(t *testing.T) {
	testenv.Root(t)
	const nobody = 65534
	address, _ := serve(t, sending(fileWith(someID)))
	home, roots := filepath.Dir(setUp(t, address)), t.TempDir()
	must(t, errors.Join(os.Chmod(filepath.Dir(home), 0o755), os.Chown(home, nobody, nobody)))
	if c := fetch(someID); c.Path(someID) == "" {
		t.Fatal(c.Problems())
	}
	must(t, filepath.Walk(home, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Sys().(*syscall.Stat_t).Uid != nobody {
			t.Errorf("%s is root's", path)
		}
		return err
	}))

	must(t, errors.Join(os.RemoveAll(home+"/cache"), os.Symlink(roots, home+"/cache")))
	problems := fetch(someID).Problems()
	if written, _ := os.ReadDir(roots); len(written) > 0 || len(problems) != 1 {
		t.Errorf("a link led to %v in a folder of root's; %q", written, problems)
	}
}
