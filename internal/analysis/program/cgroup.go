package program

import (
	"regexp"
	"slices"
	"strings"
)

// Membership is the text of /proc/PID/cgroup.
type Membership string

// paths returns the process's cgroup in each hierarchy, the unified one first.
func (m Membership) paths() (paths []string) {
	for line := range strings.Lines(string(m)) {
		if fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(fields) == 3 {
			paths = append(paths, fields[2])
		}
	}
	slices.Reverse(paths)
	return paths
}

// Within reports whether the process is in a cgroup or below it.
func (m Membership) Within(cgroup string) bool {
	cgroup = strings.TrimPrefix(strings.TrimPrefix(cgroup, "/sys/fs/cgroup"), "/memory/")
	cgroup = strings.TrimSuffix("/"+strings.Trim(cgroup, "/"), "/") + "/"
	return slices.ContainsFunc(m.paths(), func(path string) bool { return strings.HasPrefix(path+"/", cgroup) })
}

// numberedInstance is that of a unit which is started for each connection or job.
var numberedInstance = regexp.MustCompile(`@.*\d{4}.*\.service$|^(run)-[a-z]?[[:xdigit:]].*\.service$`)

// Unit returns the systemd service that the process belongs to, or nothing. A login
// session and a user's own manager are no services in that sense.
func (m Membership) Unit() string {
	for _, path := range m.paths() {
		for _, name := range slices.Backward(strings.Split(path, "/")) {
			if strings.HasSuffix(name, ".service") && !strings.HasPrefix(name, "user@") {
				return numberedInstance.ReplaceAllString(name, "${1}@.service")
			}
		}
	}
	return ""
}

// containerID is how Docker, Podman, containerd, CRI-O and LXC name their cgroups.
var containerID = regexp.MustCompile(`/(?:(?:docker|libpod|cri-containerd|crio|nerdctl)-)?([[:xdigit:]]{12})[[:xdigit:]]{52}(?:\.scope)?(?:/|$)|/lxc(?:\.payload\.|/)([^/]+)`)

// Container returns the short id of the process's container, or nothing.
func (m Membership) Container() string {
	for _, path := range m.paths() {
		if match := containerID.FindStringSubmatch(path); match != nil {
			return match[1] + match[2]
		}
	}
	return ""
}
