//go:build linux

package main

import (
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"syscall"

	memcensus "github.com/memcensus/memcensus/sdk"
)

const (
	products         = 1024
	photoBytes       = 40 << 10
	descriptionBytes = 8 << 10
	productBytes     = photoBytes + descriptionBytes

	// catalogDescriptor is where a worker finds the catalog's file.
	catalogDescriptor = 3
)

// catalog is the cache that all the processes map. Each has all of it resident,
// so adding up their RSS counts it four times.
type catalog struct {
	memory  []byte
	segment memcensus.Segment
}

// createCatalog returns a file in shared memory that lasts only while it is in use.
func createCatalog() (*os.File, error) {
	directory, err := os.MkdirTemp("/dev/shm", "shop")
	if err != nil {
		return nil, fmt.Errorf("create the catalog: %w", err)
	}
	file, err := os.Create(filepath.Join(directory, "shop-cache"))
	os.RemoveAll(directory)
	product := make([]byte, productBytes)
	for n := 0; n < products && err == nil; n++ {
		for i := range product {
			product[i] = byte(n + i)
		}
		_, err = file.Write(product)
	}
	if err != nil {
		return nil, fmt.Errorf("create the catalog, which needs %d MiB in /dev/shm: %w", products*productBytes>>20, err)
	}
	return file, nil
}

func mapCatalog(file *os.File) (*catalog, error) {
	defer memcensus.Begin("load catalog").End()
	memory, err := syscall.Mmap(int(file.Fd()), 0, products*productBytes, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("map the catalog: %w", err)
	}
	crc32.ChecksumIEEE(memory) // reads every page, as a warm service has
	segment, err := memcensus.SegmentOf(memory)
	if err != nil {
		return nil, err
	}
	c := &catalog{memory, segment}
	memcensus.Register("catalog", c.report)
	return c, nil
}

// report claims the whole catalog in every process. The claims are equally
// important, so each process is charged a quarter.
func (c *catalog) report(_ context.Context, r *memcensus.Report) error {
	r.Group("catalog").In(c.segment, 0).Count("products", products)
	r.Node("catalog/photos", products*photoBytes)
	r.Node("catalog/descriptions", products*descriptionBytes)
	return nil
}

func (c *catalog) photo(product int) []byte {
	return c.memory[product*productBytes:][:photoBytes]
}

func (c *catalog) description(product int) []byte {
	return c.memory[product*productBytes+photoBytes:][:descriptionBytes]
}
