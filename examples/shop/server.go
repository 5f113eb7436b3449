//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"time"

	memcensus "github.com/memcensus/memcensus/sdk"
)

// Each customer looks at a few products and buys the last.
const (
	customerInterval = 5 * time.Millisecond
	viewsPerCustomer = 3
)

// serve starts the workers and sends them customers.
func serve(duration time.Duration) (err error) {
	file, err := createCatalog()
	if err != nil {
		return err
	}
	if _, err := mapCatalog(file); err != nil {
		return err
	}
	var workers []*worker
	defer func() { err = errors.Join(err, stopAll(workers)) }()
	for _, role := range []string{"storefront", "storefront", "checkout"} {
		w, err := startWorker(role, file)
		if err != nil {
			return fmt.Errorf("start a %s: %w", role, err)
		}
		workers = append(workers, w)
	}
	storefronts, checkout := workers[:2], workers[2]

	memcensus.Mark("open")
	opened, customers := time.Now(), int(duration/customerInterval)
	for n := range customers {
		time.Sleep(time.Until(opened.Add(time.Duration(n) * customerInterval)))
		var product int
		for range viewsPerCustomer {
			product = rand.IntN(products)
			storefronts[n%len(storefronts)].send(product)
		}
		checkout.send(product)
	}
	memcensus.Mark("closed")
	fmt.Printf("shop: served %d customers\n", customers)
	return nil
}

// worker is a process that reads product numbers, one a line.
type worker struct {
	command  *exec.Cmd
	requests io.WriteCloser
}

func startWorker(role string, catalog *os.File) (*worker, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	command := exec.Command(self, "-role", role)
	command.Stderr = os.Stderr
	command.ExtraFiles = []*os.File{catalog}
	requests, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &worker{command, requests}, command.Start()
}

// send leaves it to stopAll to report a worker that has died.
func (w *worker) send(product int) { fmt.Fprintln(w.requests, product) }

func stopAll(workers []*worker) (err error) {
	for _, w := range workers {
		w.requests.Close()
	}
	for _, w := range workers {
		err = errors.Join(err, w.command.Wait())
	}
	return err
}

// work is a worker's main loop. It ends when the server does.
func work(handle func(product int)) error {
	requests := bufio.NewScanner(os.Stdin)
	for requests.Scan() {
		product, err := strconv.Atoi(requests.Text())
		if err != nil {
			return err
		}
		handle(product)
	}
	return requests.Err()
}
