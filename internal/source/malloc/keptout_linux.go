package malloc

import (
	"maps"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

const (
	maxKeptOut = 1 << 12
	// nameBytes is how much of a program's name the kernel keeps.
	nameBytes = 15
	// unseenStack is no program's StartStack. 0 would match the one that ran before exec.
	unseenStack = 1
)

// keptOutProgram is one that a shim has started without itself. It may end before any poll sees it.
type keptOutProgram struct {
	proc   model.ProcessInfo
	reason string
	at     time.Time
	// isSeen is true once the recorder has asked about it, and isReported once Ended has named it instead.
	isSeen, isReported bool
}

// keptOutPrograms holds them by pid.
type keptOutPrograms map[int]*keptOutProgram

func (s *Source) noteKeptOut(starter *process, event *wire.Event, now time.Time) {
	if !starter.isLocal || len(s.keptOut) >= maxKeptOut {
		return
	}
	proc := model.ProcessInfo{
		Image: model.Image{PID: int(event.Stack % maxPID), StartStack: unseenStack}, PPID: starter.proc.PID,
		Name: string(event.Payload[:min(len(event.Payload), nameBytes)]), Start: now.Sub(s.host.Start()),
	}
	if proc.PID == starter.proc.PID {
		proc.PPID = starter.proc.PPID
	}
	s.keptOut[proc.PID] = &keptOutProgram{proc: proc, reason: notProfiled(wire.Aside(event.Address)), at: now}
}

// claim returns the record of a process that the recorder knows, or nil.
func (k keptOutPrograms) claim(proc model.ProcessInfo) *keptOutProgram {
	program := k[proc.PID]
	if program == nil || proc.Forked || program.proc.Name != "" && program.proc.Name != proc.Name {
		return nil
	}
	program.isSeen = true
	return program
}

// takeUnseen returns the states of those that have ended with nobody asking.
func (k keptOutPrograms) takeUnseen(now time.Time) (states []state) {
	for pid, program := range k {
		if program.isSeen || program.isReported {
			continue
		}
		if stat, err := procfs.ReadStat(pid); err != nil || stat.Dead() {
			program.isReported = true
			states = append(states, state{proc: program.proc, problems: problemsOf(program.reason), mayBeBlind: true})
		}
	}
	maps.DeleteFunc(k, func(_ int, program *keptOutProgram) bool { return now.Sub(program.at) > rememberEnded })
	return states
}
