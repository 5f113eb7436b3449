package main

import _ "unsafe" // for linkname

// nanotime, unlike time.Now, has no point at which a goroutine yields.
//
//go:linkname nanotime runtime.nanotime
func nanotime() int64
