//go:build linux

package main

import (
	"bytes"
	"context"
	"sync"

	memcensus "github.com/memcensus/memcensus/sdk"
)

// checkout takes orders, and keeps each receipt until it has been sent.
type checkout struct {
	catalog *catalog

	mu        sync.Mutex
	lastOrder int
	receipts  map[int]*receipt
}

type receipt struct {
	text []byte
	sent bool
}

func newCheckout(catalog *catalog) *checkout {
	c := &checkout{catalog: catalog, receipts: map[int]*receipt{}}
	memcensus.Register("orders", c.report)
	return c
}

func (c *checkout) order(product int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastOrder++
	c.receipts[c.lastOrder] = c.printReceipt(product)
	c.send(c.lastOrder)
}

func (c *checkout) printReceipt(product int) *receipt {
	const pages = 8
	return &receipt{text: bytes.Repeat(c.catalog.description(product), pages)}
}

// send has the planted leak: it should delete the receipt.
func (c *checkout) send(order int) {
	c.receipts[order].sent = true
}

func (c *checkout) report(_ context.Context, r *memcensus.Report) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	r.Heap("orders/receipts", memcensus.DeepSize(c.receipts)).Count("receipts", len(c.receipts))
	return nil
}
