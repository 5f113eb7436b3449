package awkward

// withJemalloc has the allocator linked in, so the shim has to change its code.
var withJemalloc = compiled("linked.c", []string{
	"-pthread", "-Wl,--undefined=malloc,--no-as-needed", "-l:libjemalloc_pic.a", "-lm",
})

var linkedPrograms = []program{
	{
		name: "linked-in allocator in a container", parent: sandboxed("harmless", "prctl", "exec"), command: withJemalloc,
		prints: "done", check: allocates("from_linked", 3),
	},
	{
		name: "linked-in allocator where writable code kills", parent: sandboxed("nowx", "prctl", "exec"),
		command: withJemalloc, prints: "done", says: "a security policy forbids",
	},
	{
		name: "libc's allocator where writable code kills", parent: sandboxed("nowx", "prctl", "exec"),
		command: compiled("linked.c", nil), prints: "done", check: allocates("from_linked", 3),
	},
	{
		name: "own realloc behind reallocarray", command: compiled("linked.c", []string{"-DOWN_MALLOC", "-fno-builtin"}),
		prints: "done", says: "brings its own malloc",
	},
}
