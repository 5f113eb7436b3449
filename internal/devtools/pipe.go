package devtools

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
)

// Pipe returns the connection to a browser that was started with
// --remote-debugging-pipe. It writes to its descriptor 4, and reads from 3.
func Pipe(fromBrowser io.ReadCloser, toBrowser io.WriteCloser) *Conn {
	messages := bufio.NewScanner(fromBrowser)
	messages.Buffer(make([]byte, 64<<10), MaxMessage)
	messages.Split(func(data []byte, _ bool) (int, []byte, error) {
		if end := bytes.IndexByte(data, 0); end >= 0 {
			return end + 1, data[:end], nil
		}
		return 0, nil, nil
	})
	return newConn(&pipe{messages, fromBrowser, toBrowser})
}

type pipe struct {
	messages *bufio.Scanner
	in       io.Closer
	out      io.WriteCloser
}

func (p *pipe) read() ([]byte, error) {
	if p.messages.Scan() {
		return p.messages.Bytes(), nil
	}
	return nil, cmp.Or(p.messages.Err(), io.EOF)
}

func (p *pipe) write(message []byte) error {
	_, err := p.out.Write(append(message, 0))
	return err
}

func (p *pipe) close() error { return errors.Join(p.in.Close(), p.out.Close()) }
