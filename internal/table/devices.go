package table

import (
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
)

func devicesTable(q explain.Query) *Table {
	type row struct {
		about
		model.DeviceMemory
		part int64
	}
	// Rows without a size still say that there is a device.
	content := explain.WithDevices
	if len(q.Pick(explain.WithDevices)) == 0 {
		content = explain.WithProcesses
	}
	return New("devices", processFields(
		Of("device", Text, func(r row) any { return r.Device }),
		Of("region", Text, func(r row) any { return Optional(r.Region) }),
		Extra("id", ID, func(r row) any { return CellIf(r.ID != 0, int64(r.ID)) }),
		Of("bytes", Bytes, func(r row) any { return CellIf(r.Bytes.IsKnown(), r.part) }),
		Of("reported", Bytes, func(r row) any { return Amount(r.Bytes) }),
		Of("allocated", Bytes, func(r row) any { return Amount(r.Allocated) }),
		Of("shared", Bytes, func(r row) any { return Amount(r.Shared) }),
	), fromProcesses(q, content, func(process processRow) (rows []row) {
		for j, memory := range process.Devices {
			rows = append(rows, row{process.about, memory, process.analyzed.Footprint.Devices.Parts[process.Index][j]})
		}
		return rows
	})).WithHint("device memory comes from GPU drivers, for the processes that use one")
}
