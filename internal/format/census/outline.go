package census

import (
	"cmp"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/format/census/censuspb"
	"github.com/memcensus/memcensus/internal/model"
)

func convertAll[From, To string | []byte](list []From) []To {
	var converted []To
	for _, element := range list {
		converted = append(converted, To(element))
	}
	return converted
}

func encodeInfo(info model.Info) *censuspb.Info {
	record := &censuspb.Info{
		Version:      info.Version,
		Command:      convertAll[string, []byte](info.Command),
		Target:       []byte(info.Target),
		Host:         []byte(info.Host),
		Kernel:       []byte(info.Kernel),
		Privileged:   info.Privileged,
		Confined:     info.Confined,
		Profiled:     info.Profiled,
		PageSize:     info.PageSize,
		PollInterval: int64(info.PollInterval),
		DumpInterval: int64(info.DumpInterval),
		EveryProcess: info.EveryProcess,
		HasSpikes:    info.HasSpikes,
		Anonymized:   info.Anonymized,
		StandIn:      []byte(info.StandIn),
		KeptFrom:     int64(info.KeptFrom),
		Labels:       convertAll[string, []byte](info.Labels),
		Declares:     true,
	}
	if !info.Start.IsZero() {
		record.StartUnixNanos = info.Start.UnixNano()
	}
	return record
}

func decodeInfo(record *censuspb.Info) model.Info {
	info := model.Info{
		Version:      record.GetVersion(),
		Command:      convertAll[[]byte, string](record.GetCommand()),
		Target:       string(record.GetTarget()),
		Host:         string(record.GetHost()),
		Kernel:       string(record.GetKernel()),
		Privileged:   record.GetPrivileged(),
		Confined:     record.GetConfined(),
		Profiled:     record.GetProfiled(),
		PageSize:     record.GetPageSize(),
		PollInterval: time.Duration(record.GetPollInterval()),
		DumpInterval: time.Duration(record.GetDumpInterval()),
		EveryProcess: record.GetEveryProcess(),
		HasSpikes:    record.GetHasSpikes(),
		Anonymized:   record.GetAnonymized(),
		StandIn:      string(record.GetStandIn()),
		KeptFrom:     time.Duration(record.GetKeptFrom()),
		Labels:       convertAll[[]byte, string](record.GetLabels()),
	}
	if nanos := record.GetStartUnixNanos(); nanos != 0 {
		info.Start = time.Unix(0, nanos)
	}
	return info
}

func encodeProc(proc *model.ProcessInfo) *censuspb.Proc {
	record := &censuspb.Proc{
		Id:         uint32(proc.ID),
		Pid:        int32(proc.PID),
		Ppid:       int32(proc.PPID),
		Parent:     uint32(proc.Parent),
		StartTicks: proc.StartTicks,
		StartStack: proc.StartStack,
		Forked:     proc.Forked,
		Name:       []byte(proc.Name),
		Args:       convertAll[string, []byte](proc.Args),
		Type:       []byte(proc.Type),
		Labels:     convertAll[string, []byte](proc.Labels),
		Root:       proc.Root,
		Start:      int64(proc.Start),
		Inherited:  proc.Inherited.Pointer(),
	}
	if exit := proc.Exit; exit != nil {
		record.Exit = &censuspb.Exit{
			Time:      int64(exit.Time),
			Exec:      exit.Exec,
			Code:      exit.Code.Pointer(),
			Signal:    int32(exit.Signal),
			Footprint: exit.Footprint.Pointer(),
			PeakRss:   exit.PeakRSS.Pointer(),
		}
	}
	return record
}

func decodeProc(record *censuspb.Proc) *model.ProcessInfo {
	proc := &model.ProcessInfo{
		ID: model.ProcessID(record.GetId()),
		Image: model.Image{
			PID: int(record.GetPid()), StartStack: record.GetStartStack(), Forked: record.GetForked(),
		},
		PPID:       int(record.GetPpid()),
		Parent:     model.ProcessID(record.GetParent()),
		StartTicks: record.GetStartTicks(),
		Name:       string(record.GetName()),
		Args:       convertAll[[]byte, string](record.GetArgs()),
		Type:       string(record.GetType()),
		Labels:     convertAll[[]byte, string](record.GetLabels()),
		Root:       record.GetRoot(),
		Start:      time.Duration(record.GetStart()),
		Inherited:  model.AmountAt(record.Inherited),
	}
	if exit := record.GetExit(); exit != nil {
		proc.Exit = &model.Exit{
			Time:      time.Duration(exit.GetTime()),
			Exec:      exit.GetExec(),
			Code:      model.AmountAt(exit.Code),
			Signal:    int(exit.GetSignal()),
			Footprint: model.AmountAt(exit.Footprint),
			PeakRSS:   model.AmountAt(exit.PeakRss),
		}
	}
	return proc
}

func encodeEvent(event model.Event) *censuspb.Event {
	return &censuspb.Event{
		Time:      int64(event.Time),
		Duration:  int64(event.Duration),
		Proc:      uint32(event.Proc),
		Kind:      event.Kind,
		Name:      []byte(event.Name),
		Meaning:   string(event.Meaning),
		Reason:    []byte(event.Reason),
		Private:   event.Private,
		Requested: event.Requested,
		Added:     event.Added.Pointer(),
		Kept:      event.Kept.Pointer(),
	}
}

func decodeEvent(record *censuspb.Event) model.Event {
	return model.Event{
		Time:      time.Duration(record.GetTime()),
		Duration:  time.Duration(record.GetDuration()),
		Proc:      model.ProcessID(record.GetProc()),
		Kind:      record.GetKind(),
		Name:      string(record.GetName()),
		Meaning:   model.Meaning(record.GetMeaning()),
		Reason:    string(record.GetReason()),
		Private:   record.GetPrivate(),
		Requested: record.GetRequested(),
		Added:     model.AmountAt(record.Added),
		Kept:      model.AmountAt(record.Kept),
	}
}

func encodeSpike(spike model.Spike) *censuspb.Spike {
	return &censuspb.Spike{
		Time:     int64(spike.Time),
		Proc:     uint32(spike.Proc),
		Bytes:    spike.Bytes,
		Possible: spike.Possible,
		Evidence: string(spike.Evidence),
		Unnamed:  spike.Unnamed,
	}
}

// decodeSpikes returns the spikes in time order.
func decodeSpikes(records []*censuspb.Spike) (spikes []model.Spike) {
	for _, record := range records {
		spikes = append(spikes, model.Spike{
			Time:     time.Duration(record.GetTime()),
			Proc:     model.ProcessID(record.GetProc()),
			Bytes:    record.GetBytes(),
			Possible: record.GetPossible(),
			Evidence: model.Evidence(record.GetEvidence()),
			Unnamed:  record.GetUnnamed(),
		})
	}
	slices.SortStableFunc(spikes, func(a, b model.Spike) int { return cmp.Compare(a.Time, b.Time) })
	return spikes
}

func encodePolls(polls []model.Poll) []int64 {
	var pairs []int64
	var before model.Poll
	for _, poll := range polls {
		pairs = append(pairs, int64(poll.Time-before.Time), poll.Footprint-before.Footprint)
		before = poll
	}
	return pairs
}

func appendPolls(polls []model.Poll, pairs []int64) []model.Poll {
	var poll model.Poll
	for ; len(pairs) >= 2; pairs = pairs[2:] {
		poll.Time += time.Duration(pairs[0])
		poll.Footprint += pairs[1]
		polls = append(polls, poll)
	}
	return polls
}

func encodeTotals(totals model.Totals) *censuspb.Totals {
	return &censuspb.Totals{
		Time:       int64(totals.Time),
		Trigger:    string(totals.Trigger),
		Detail:     uint32(totals.Detail),
		Settled:    totals.Settled,
		Partial:    totals.Partial,
		Footprint:  totals.Footprint,
		FileBacked: totals.FileBacked.Pointer(),
		Exclusive:  totals.Exclusive.Pointer(),
		LowerBound: totals.LowerBound,
		Estimated:  totals.Estimated,
		Margin:     totals.Margin,
		Processes:  uint32(totals.Processes),
		Missing:    uint32(totals.Missing),
		HasMaps:    totals.HasMaps,
		HasNodes:   totals.HasNodes,
		Device:     totals.Device.Pointer(),
		LiveHeap:   totals.LiveHeap.Pointer(),
		HasChecked: totals.HasChecked,
		HasFinals:  totals.HasFinals,
		HasPage:    totals.HasWebPage,
	}
}

func decodeTotals(record *censuspb.Totals) model.Totals {
	return model.Totals{
		Time:       time.Duration(record.GetTime()),
		Trigger:    model.Trigger(record.GetTrigger()),
		Detail:     model.Detail(min(record.GetDetail(), uint32(model.Detailed))),
		Settled:    record.GetSettled(),
		Partial:    record.GetPartial(),
		Footprint:  record.GetFootprint(),
		FileBacked: model.AmountAt(record.FileBacked),
		Exclusive:  model.AmountAt(record.Exclusive),
		LowerBound: record.GetLowerBound(),
		Estimated:  record.GetEstimated(),
		Margin:     record.GetMargin(),
		Processes:  int(record.GetProcesses()),
		Missing:    int(record.GetMissing()),
		HasMaps:    record.GetHasMaps(),
		HasNodes:   record.GetHasNodes(),
		Device:     model.AmountAt(record.Device),
		LiveHeap:   model.AmountAt(record.LiveHeap),
		HasChecked: record.GetHasChecked(),
		HasFinals:  record.GetHasFinals(),
		HasWebPage: record.GetHasPage(),
	}
}

func encodeEnd(end *model.End) *censuspb.End {
	return &censuspb.End{
		Time:            int64(end.Time),
		ExitCode:        end.ExitCode.Pointer(),
		LargestRss:      end.LargestRSS.Pointer(),
		LongestGap:      int64(end.LongestGap),
		SkippedTicks:    uint32(end.SkippedTicks),
		RecorderCpu:     int64(end.RecorderCPU),
		RecorderPeakRss: end.RecorderPeakRSS.Pointer(),
	}
}

func decodeEnd(record *censuspb.End) *model.End {
	if record == nil {
		return nil
	}
	return &model.End{
		Time:            time.Duration(record.GetTime()),
		ExitCode:        model.AmountAt(record.ExitCode),
		LargestRSS:      model.AmountAt(record.LargestRss),
		LongestGap:      time.Duration(record.GetLongestGap()),
		SkippedTicks:    int(record.GetSkippedTicks()),
		RecorderCPU:     time.Duration(record.GetRecorderCpu()),
		RecorderPeakRSS: model.AmountAt(record.RecorderPeakRss),
	}
}
