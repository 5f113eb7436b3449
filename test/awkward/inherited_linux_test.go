package awkward

var showInherited = compiled("inherited.c", nil)

// inheritingPrograms are started in an unusual state, which must reach them as it is.
var inheritingPrograms = []program{
	{name: "ordinary start", command: showInherited, prints: "SigIgn", traced: true},
	{name: "nohup", parent: words("nohup"), command: showInherited, prints: "SigIgn:\t0000000000000001"},
	{name: "few descriptors", parent: shell(`ulimit -Sn 200; exec "$@"`), command: showInherited, prints: "limit 7 200"},
}
