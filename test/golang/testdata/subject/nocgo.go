//go:build !cgo

package main

func holdFromC(int) { panic("built without cgo") }
