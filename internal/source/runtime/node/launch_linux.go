package node

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// settingsVariable holds "AGENT:SOCKET:TOKEN:INTERVAL:PID". The heap shim finds it in each Node
// process, and has that preload the agent; see agents/malloc/src/launch_node.c.
const settingsVariable = "MEMCENSUS_NODE"

// Prepare implements source.Launcher.
func (p *Profiler) Prepare(command *source.Command) error {
	settings := fmt.Sprintf("%s:%s:%s:%d:%d", p.script, p.listener.Addr(), p.token, p.defaults().forV8(), os.Getpid())
	command.Setenv(settingsVariable, settings)
	return nil
}

// noteObstacle keeps what the shim has said in place of an agent's hello.
func (p *Profiler) noteObstacle(proc model.ProcessInfo, obstacle string) {
	var cause string
	switch obstacle {
	case "electron":
		cause = "Electron takes no agent; try --browser"
	case "hidden":
		cause = "it cannot read the agent; let it see " + filepath.Dir(p.script)
	case "descriptors":
		cause = "it has no descriptors to spare for the agent; raise `ulimit -n`"
	case "NODE_DEBUG=":
		cause = "the agent would show in its debug output; unset NODE_DEBUG"
	case "NODE_V8_COVERAGE=":
		cause = "the agent would count in its code coverage; run it without coverage"
	case "--env-file":
		cause = "the agent would displace the NODE_OPTIONS of its --env-file; set them in the environment"
	default:
		cause = fmt.Sprintf("no agent is loaded under %s, which it could break; run it without that option", clip(obstacle))
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if len(p.unentered) < maxRemembered {
		p.unentered = append(p.unentered, source.HeapState{Proc: proc, Problems: notProfiled(cause)})
	}
}

func notProfiled(cause string) []model.Problem {
	return []model.Problem{problem("V8 is not profiled: " + cause)}
}

// obstacleOf returns why the shim has kept the agent from a process, or nil.
func (p *Profiler) obstacleOf(proc model.ProcessInfo) []model.Problem {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, state := range p.unentered {
		if isSameProgram(state.Proc.Image, proc.Image) {
			return state.Problems
		}
	}
	return nil
}

// takeEndedUnentered needs the mutex.
func (p *Profiler) takeEndedUnentered() (ended []source.HeapState) {
	p.unentered = slices.DeleteFunc(p.unentered, func(state source.HeapState) bool {
		_, running := statOf(state.Proc)
		if !running {
			ended = append(ended, state)
		}
		return !running
	})
	return ended
}
