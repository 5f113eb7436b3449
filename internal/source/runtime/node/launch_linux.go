package node

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// settingsVariable holds "AGENT:SOCKET:TOKEN:INTERVAL:PID". The heap shim finds it in each Node
// process, and has that preload the agent; see agents/malloc/src/launch_node.c.
const settingsVariable = "MEMCENSUS_NODE"

// Prepare implements source.Launcher.
func (p *profiler) Prepare(command *source.Command) error {
	settings := fmt.Sprintf("%s:%s:%s:%d:%d", p.script, p.listener.Addr(), p.token, forV8(p.Defaults()), os.Getpid())
	command.Setenv(settingsVariable, settings)
	return nil
}

// explainObstacle turns the shim's word for why no agent will come into a reason with its fix.
func (p *profiler) explainObstacle(obstacle string) string {
	switch obstacle {
	case "":
		return ""
	case "electron":
		return "Electron takes no agent; try --browser"
	case "hidden":
		return "it cannot read the agent; let it see " + filepath.Dir(p.script)
	case "descriptors":
		return "it has no descriptors to spare for the agent; raise `ulimit -n`"
	case "NODE_DEBUG=":
		return "the agent would show in its debug output; unset NODE_DEBUG"
	case "NODE_V8_COVERAGE=":
		return "the agent would count in its code coverage; run it without coverage"
	case "--env-file":
		return "the agent would displace the NODE_OPTIONS of its --env-file; set them in the environment"
	}
	return fmt.Sprintf("no agent is loaded under %s, which it could break; run it without that option", clip(obstacle))
}

func notProfiled(reason string) model.Problem { return problem("V8 is not profiled: " + reason) }
