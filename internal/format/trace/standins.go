package trace

import (
	"github.com/memcensus/memcensus/internal/format/mapped"
	"github.com/memcensus/memcensus/internal/model"
)

// metric is a size that a trace may have in place of the footprint.
type metric struct {
	name      string
	of        func(*Process) model.Amount
	addShared func(*model.Dump)
}

// standIns has the nearest to the footprint first. The last suits every trace.
var standIns = []metric{
	{mapped.StandIn, proportional, mapped.AddObjects},
	{"Chromium's private footprint, which repeats pages that processes inherit and leaves out shared memory", private, nil},
	{"RSS, which repeats shared pages and includes files", resident, nil},
	{"for each process the nearest that the trace has: PSS, Chromium's private footprint or RSS", nearest, nil},
}

func proportional(p *Process) model.Amount {
	switch {
	case p.PSSAnon.IsKnown():
		return p.PSSAnon.Plus(model.Known(p.SwapPSS.OrZero()))
	case p.MapsHavePSS:
		return model.Known(p.anonymous)
	}
	return model.Amount{}
}

func private(p *Process) model.Amount {
	return p.PrivateFootprint.Or(p.RSSAnon.Plus(model.Known(p.Swap.OrZero())))
}

func resident(p *Process) model.Amount { return p.RSS }

func nearest(p *Process) model.Amount { return proportional(p).Or(private(p)).Or(resident(p)) }
