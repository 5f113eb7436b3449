package distro

import (
	"regexp"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

const debian, ubuntu, alpine = "debian", "ubuntu", "alpine"

type distribution struct {
	// id is as in os-release.
	id, title string
	// server is the host of its debuginfod, if it has one, and installer the command that takes a debug package.
	server, installer string
}

const dnf = "dnf debuginfo-install"

var known = []distribution{
	{debian, "Debian", "debuginfod.debian.net", "apt install"},
	{ubuntu, "Ubuntu", "debuginfod.ubuntu.com", "apt install"},
	{alpine, "Alpine", "", "apk add"},
	{"centos", "CentOS", "debuginfod.centos.org", dnf},
	{"rhel", "Enterprise Linux", "", dnf},
	{"amzn", "Amazon Linux", "", dnf},
	{"fedora", "Fedora", "debuginfod.fedoraproject.org", dnf},
	{"opensuse", "openSUSE", "debuginfod.opensuse.org", ""},
	{"arch", "Arch Linux", "debuginfod.archlinux.org", ""},
}

func find(id string) *distribution {
	if i := slices.IndexFunc(known, func(d distribution) bool { return d.id == id }); i >= 0 {
		return &known[i]
	}
	return nil
}

var plainWord = regexp.MustCompile(`^[\w/][\w/.+:~=^-]{0,200}$`)

// plainOrEmpty returns a word from a target or a recording only if it is safe to paste into a shell.
func plainOrEmpty(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return ""
}

// Supply says where the symbols of a distribution's file are. Any field may be empty.
type Supply struct {
	// Title is the distribution's name, and Server the host of its debuginfod.
	Title, Server string
	// Install is the command that installs the debug package. It needs a further repository if InOwnArchive is set.
	Install      string
	InOwnArchive bool
}

// SupplyOf returns the zero Supply for a module of no known distribution.
func SupplyOf(module *model.Module) Supply {
	d := find(module.Distribution)
	if d == nil {
		return Supply{}
	}
	supply := Supply{Title: d.title, Server: d.server}
	if name := plainOrEmpty(module.DebugPackage); name != "" && d.installer != "" {
		supply.Install, supply.InOwnArchive = d.installer+" "+name, strings.Contains(name, "-dbgsym")
	} else if path := plainOrEmpty(module.Path); path != "" && d.installer == dnf {
		supply.Install = dnf + " $(rpm -qf " + path + ")"
	}
	return supply
}
