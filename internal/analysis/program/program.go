// Package program says which processes of a machine make up one program.
package program

import (
	"cmp"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// launchers start programs, and are no part of them. The kernel cuts a name at 15 bytes.
var launchers = strings.Fields(`init systemd tini docker-init dumb-init catatonit containerd-shim conmon runc crun bwrap
	runsv runsvdir s6-supervise s6-svscan supervisord cron crond atd sshd sshd-session login getty agetty su sudo doas runuser
	sh bash dash ash zsh fish ksh csh tcsh tmux: tmux screen SCREEN script env nohup timeout time unshare xargs memcensus
	xterm konsole kitty alacritty foot gnome-terminal- gnome-shell gnome-session-b plasmashell sway i3`)

func isLauncher(proc *model.ProcessInfo) bool {
	name, _, _ := strings.Cut(proc.Name, " ")
	return slices.Contains(launchers, name)
}

// IsTaskRunner reports whether a process is a package manager or a build tool that starts the program proper.
func IsTaskRunner(proc *model.ProcessInfo) bool {
	// Some put their command into their title.
	title, _, _ := strings.Cut(proc.Name, " ")
	return slices.ContainsFunc(append(ShortCommand(proc.Name, proc.Args), title), taskRunners.MatchString)
}

// mostGenerations ends the search in a damaged file whose parents form a ring.
const mostGenerations = 256

// Root returns the process that began proc's program: its eldest ancestor with a
// launcher, or nothing, above it.
func Root(proc *model.ProcessInfo, procs map[model.ProcessID]*model.ProcessInfo) *model.ProcessInfo {
	root := proc
	for range mostGenerations {
		parent := procs[root.Parent]
		if parent == nil || isLauncher(parent) || parent.PID == 1 && parent.Name != root.Name {
			break
		}
		root = parent
	}
	return root
}

// Name returns the name of proc's program. Programs of one name are added up.
func Name(proc *model.ProcessInfo, procs map[model.ProcessID]*model.ProcessInfo) string {
	return cmp.Or(Root(proc, procs).Name, "process")
}
