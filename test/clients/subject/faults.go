//go:build linux

package main

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
)

func listen(pid int) net.Listener {
	listener, err := net.Listen("unix", "@memcensus/"+strconv.Itoa(pid))
	check(err)
	return listener
}

// misbehave speaks the protocol by hand, with one fault.
func misbehave(listener net.Listener, fault string) {
	for {
		conn, err := listener.Accept()
		check(err)
		go func() {
			defer conn.Close()
			fmt.Fprintln(conn, "memcensus 1 type=faulty pid=1")
			for requests := bufio.NewScanner(conn); requests.Scan(); {
				reply(conn, strings.Fields(requests.Text())[1], fault)
			}
		}()
	}
}

// answer carries its generation as a size, so that a stale one can be recognized.
func answer(generation string) string {
	return fmt.Sprintf("answer %[1]s\nprovider honest\nnode generation size=%[1]s\nok\ndone\n", generation)
}

func reply(conn io.Writer, generation, fault string) {
	const halfAnswer = "provider whole\nnode whole size=1\nok\nprovider half\nnode half size=1\n"
	switch fault {
	case "none":
		fmt.Fprint(conn, answer(generation))
	case "hang":
	case "hang-midway":
		fmt.Fprint(conn, "answer "+generation+"\n"+halfAnswer)
	case "die":
		fmt.Fprint(conn, "answer "+generation+"\n"+halfAnswer+"node cut si")
		os.Exit(1)
	case "late": // always one request behind
		n, _ := strconv.Atoi(generation)
		fmt.Fprint(conn, answer(strconv.Itoa(n-1)))
	case "garbage":
		_, _ = io.CopyN(conn, rand.Reader, 1<<20)
	case "flood":
		fmt.Fprint(conn, "answer "+generation+"\nprovider flood\n")
		flood(conn, "node "+strings.Repeat("x", 4000)+" size=1\n")
	case "flood-events":
		flood(conn, "mark 0 "+strings.Repeat("x", 1000)+"\n")
	default:
		panic("unknown fault " + fault)
	}
}

func flood(conn io.Writer, line string) {
	for lines := []byte(strings.Repeat(line, 16)); ; {
		if _, err := conn.Write(lines); err != nil {
			return
		}
	}
}
