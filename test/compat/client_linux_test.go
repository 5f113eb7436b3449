package compat

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// clientVariable makes the test binary play a transcript's client, and says how that meets the recorder.
const clientVariable = "MEMCENSUS_TEST_CLIENT"

// exchange is a request and its answer. The first of a transcript has no request.
type exchange struct {
	request []string
	answer  string
}

func parseTranscript(text string) []exchange {
	exchanges := []exchange{{}}
	for line := range strings.Lines(text) {
		switch speaker, record, _ := strings.Cut(line, " "); speaker {
		case "recorder":
			exchanges = append(exchanges, exchange{request: strings.Fields(record)})
		case "client":
			exchanges[len(exchanges)-1].answer += strings.TrimLeft(record, " ")
		}
	}
	return exchanges
}

// fits reports whether a request has the name, and at least the options, that are expected.
func (e exchange) fits(request []string) bool {
	if len(request) < 2 || len(e.request) < 2 || request[0] != e.request[0] {
		return false
	}
	return !slices.ContainsFunc(e.request[2:], func(option string) bool {
		key, isOpen := strings.CutSuffix(option, "{any}")
		return !slices.ContainsFunc(request[2:], func(got string) bool { return got == option || isOpen && strings.HasPrefix(got, key) })
	})
}

// playClient prints "ready", and then the name of each request that it has answered.
// It ends with its standard input.
func playClient(way, transcript string) {
	exchanges, memory := parseTranscript(string(orExit(os.ReadFile(transcript)))), holdMemory()
	accept := meetRecorder(way)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	fmt.Println("ready")

	connection := orExit(accept())
	time.Sleep(5 * time.Millisecond) // or {earlier} could lie before the recording
	say := func(e exchange, generation string) {
		now := time.Now().UnixMicro()
		words := append([]string{"{generation}", generation, "{now}", fmt.Sprint(now), "{earlier}", fmt.Sprint(now - 3000)}, memory...)
		orExit(strings.NewReplacer(words...).WriteString(connection, e.answer))
	}
	say(exchanges[0], "")
	for requests := bufio.NewScanner(connection); requests.Scan(); {
		request := strings.Fields(requests.Text())
		if at := slices.IndexFunc(exchanges, func(e exchange) bool { return e.fits(request) }); at >= 0 {
			say(exchanges[at], request[1])
			fmt.Println(request[0])
		} else if len(request) > 1 {
			say(exchange{answer: "answer {generation}\ndone\n"}, request[1])
		}
	}
	fmt.Println("closed")
	select {}
}

// holdMemory makes what the transcript describes, and returns the words for it with their values.
func holdMemory() []string {
	const access = unix.PROT_READ | unix.PROT_WRITE
	segment := orExit(unix.MemfdCreate("photos", unix.MFD_CLOEXEC))
	var file unix.Stat_t
	orExit(0, unix.Ftruncate(segment, 2*mib))
	orExit(0, unix.Fstat(segment, &file))
	arena := orExit(unix.Mmap(-1, 0, 4*mib, access, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS))
	for _, mapping := range [][]byte{arena, orExit(unix.Mmap(segment, 0, 2*mib, access, unix.MAP_SHARED))} {
		copy(mapping, bytes.Repeat([]byte{1}, len(mapping)))
	}
	return []string{"{address}", fmt.Sprint(uintptr(unsafe.Pointer(&arena[0]))), "{device}", fmt.Sprint(file.Dev), "{inode}", fmt.Sprint(file.Ino)}
}

func meetRecorder(way string) func() (net.Conn, error) {
	switch way {
	case "dial":
		name, _, _ := strings.Cut(os.Getenv("MEMCENSUS_DIAL"), ":")
		connection, err := net.Dial("unix", "@"+name)
		return func() (net.Conn, error) { return connection, err }
	case "name":
		return orExit(net.Listen("unix", "@memcensus/"+strconv.Itoa(os.Getpid()))).Accept
	}
	dir := orExit(os.MkdirTemp("", "slot"))
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "client.memcensus")
	listener := orExit(net.Listen("unix", path))
	slot := orExit(strconv.Atoi(strings.TrimPrefix(way, "slot ")))
	orExit(0, unix.Dup3(orExit(unix.Open(path, unix.O_PATH, 0)), slot, unix.O_CLOEXEC))
	return listener.Accept
}

func orExit[T any](result T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return result
}
