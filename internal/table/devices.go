package table

import (
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

const devicesHint = "device memory comes from GPU drivers, for the processes that use one"

func devicesTable(q Query) *Table {
	type row struct {
		about
		model.DeviceMemory
		part int64
	}
	t := New("devices", processFields(
		Of("device", Text, func(r row) any { return r.Device }),
		Of("region", Text, func(r row) any { return Optional(r.Region) }),
		Extra("id", ID, func(r row) any {
			if r.ID == 0 {
				return nil
			}
			return int64(r.ID)
		}),
		Of("bytes", Bytes, func(r row) any {
			if !r.Bytes.IsKnown() {
				return nil
			}
			return r.part
		}),
		Of("reported", Bytes, func(r row) any { return Amount(r.Bytes) }),
		Of("allocated", Bytes, func(r row) any { return Amount(r.Allocated) }),
		Of("shared", Bytes, func(r row) any { return Amount(r.Shared) }),
	), fromDumps(q, withProcesses, func(p page) (rows []row) {
		for _, process := range q.processRows(p) {
			for j, memory := range process.Devices {
				rows = append(rows, row{process.about, memory, p.Census.Devices.Parts[process.index][j]})
			}
		}
		return rows
	}))
	t.Hint = devicesHint
	return t
}

// deviceMemory is the answer's phrase for what devices hold, if they hold anything.
func (a *Answer) deviceMemory() []string {
	devices := &a.Book.Census.Devices
	if devices.Total.OrZero() == 0 {
		return nil
	}
	phrase := units.Bytes(devices.Total.OrZero()) + " of GPU memory (--table devices)"
	if devices.LowerBound {
		phrase = "at least " + phrase
	}
	return []string{phrase}
}
