package table

import (
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

const devicesHint = "device memory comes from GPU drivers, for the processes that use one"

func withDevices(t *model.Totals) (int64, bool) { return t.Device.Get() }

func devicesTable(q Query) *Table {
	type row struct {
		about
		model.DeviceMemory
		part int64
	}
	// Rows without a figure still say that there is a device.
	weigh := withDevices
	if len(q.pick(withDevices)) == 0 {
		weigh = withProcesses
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
	), fromDumps(q, weigh, func(p page) (rows []row) {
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
// Their peak need not be that of the footprint.
func (a *Answer) deviceMemory() []string {
	devices := &a.Book.Census.Devices
	now := devices.Total.OrZero()
	var phrases []string
	if now > 0 {
		phrase := units.Bytes(now) + " of GPU memory"
		if devices.LowerBound {
			phrase = "at least " + phrase
		}
		phrases = append(phrases, phrase)
	}
	if picked := a.pick(withDevices); a.At == AtPeak && len(picked) > 0 {
		if peak := &a.Dumps[picked[0]]; peak.Device.OrZero() > now+now/20 {
			phrases = append(phrases, "a peak of "+units.Bytes(peak.Device.OrZero())+" of GPU memory at "+units.Time(peak.Time))
		}
	}
	if len(phrases) > 0 {
		phrases[len(phrases)-1] += " (--table devices)"
	}
	return phrases
}
