//go:build linux

// Shop is a small service to try memcensus on: a server, two storefronts and a
// checkout, which share one catalog in memory. It serves made-up customers for a
// few seconds, and one of its processes leaks.
//
//	go -C examples/shop build
//	memcensus run -- examples/shop/shop
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"runtime/debug"
	"time"

	memcensus "github.com/memcensus/memcensus/sdk"
)

func main() {
	duration := flag.Duration("for", 6*time.Second, "how long to stay open")
	role := flag.String("role", "server", "what this process does; the server starts the others")
	flag.Parse()
	log.SetFlags(0)
	log.SetPrefix("shop " + *role + ": ")
	// The heap profile moves on at each collection. A real service makes enough
	// garbage to keep those coming; this one needs a nudge.
	debug.SetGCPercent(10)

	if err := memcensus.Start(*role); err != nil {
		log.Print(err) // the shop works all the same
	}
	err := run(*role, *duration)
	memcensus.Stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(role string, duration time.Duration) error {
	if role == "server" {
		return serve(duration)
	}
	catalog, err := mapCatalog(os.NewFile(catalogDescriptor, "catalog"))
	if err != nil {
		return err
	}
	switch role {
	case "storefront":
		return work(newStorefront(catalog).show)
	case "checkout":
		return work(newCheckout(catalog).order)
	}
	return fmt.Errorf("unknown role %q; leave out -role", role)
}
