package origin

import (
	"regexp"
	"strings"
	"sync"
)

// This file is a table of outside facts: the names, files and libraries by which others' code is known. They
// hold for any profile, also for one from another tool, which declares nothing.

// pattern is compiled when it is first used, since most commands read no stack.
type pattern func() *regexp.Regexp

func (p pattern) matches(text string) bool { return p().MatchString(text) }

func anyOf(patterns ...string) pattern {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(strings.Join(patterns, "|")) })
}

func startsWith(patterns ...string) pattern { return anyOf(`^(?:` + strings.Join(patterns, "|") + `)`) }

// Allocators. A module is matched by the last element of its path.
var (
	allocatorModule = startsWith(
		`lib(jemalloc|tcmalloc|mimalloc|snmalloc|tbbmalloc|hoard|scudo|clang_rt\.scudo|heapprofd|mozalloc|dmd)[._-]`,
		`libc_malloc_`)
	allocatorFile = anyOf(`(^|/)(jemalloc|gperftools|mimalloc)(-\d[^/]*)?/(src|include)/`, `jemalloc-sys-[^/]*/`)
	allocatorName = startsWith(
		// The C library's, and those of its stand-ins.
		`(_*|__libc_|__GI_+(libc_)?|__wrap_|__interceptor_)(malloc|calloc|realloc|reallocarray|p?valloc|memalign|`+
			`posix_memalign|aligned_alloc|[mr]allocx|mmap(64)?|mremap|s?brk)$`,
		`operator new`, `(_rjem_)?je_`, `_rjem_`, `tc_(malloc|calloc|realloc|new|memalign|posix_memalign)`,
		`tcmalloc::`, `MallocHook::`, `_?mi_(heap_)?(m|c|z|re)alloc`, `_?mi_new`, `snmalloc::`, `scudo::`,
		`(base::)?allocator(_shim)?::.*Shim`, `partition_alloc::`,
		// C++ and Rust.
		`(std|__gnu_cxx)::(\w+::)?\w*allocator(_traits)?(<.*>)?::allocate`,
		`std::(\w+::)?__libcpp_(allocate|operator_new)`,
		`(__rustc(\[\w+\])?::)?__(rust|rdl|rg)_(alloc|realloc)`, `<?alloc::(alloc|raw_vec)::`,
		`.* as core::alloc::(global::GlobalAlloc|Allocator)>::`, `.*<impl core::alloc::global::GlobalAlloc for `,
		// Go and Java.
		`runtime\.(mallocgc|newobject|newarray|makeslice|growslice|sysAlloc|sysMap|sysReserve|persistentalloc)`,
		`os::(malloc|realloc|(pd_)?(reserve|commit)_memory\w*)$`, `(Re)?[aA]llocateHeap$`, `ChunkPool::allocate$`,
		// The wrappers of well-known programs: GNU's, Redis, PostgreSQL, nginx, GLib, APR, OpenSSL, SQLite and Firefox.
		`(moz_|ruby_(sized_)?|objspace_)?x(m|c|z|re|nm|nre|2re|2nre|i?m|p)alloc(array)?\d?(_body)?$`,
		`(moz_)?x(strn?dup|memdup)$`, `z(try)?(m|c|re)alloc(_usable\w*|_no_tcache)?$`, `zstrdup$`, `extend_to_usable$`,
		`(re)?palloc(0|_extended|_aligned|_huge)?$`, `pn?strdup$`, `MemoryContext(Alloc\w*|Strdup)$`,
		`(AllocSet|Generation|Slab|Bump)(Alloc|Realloc)\w*$`, `pg_(malloc|realloc|strdup)\w*$`,
		`ngx_(p?c?alloc|pnalloc|p?memalign|palloc_(block|large|small))$`,
		`g_(try_)?(malloc|realloc)0?(_n)?$`, `g_slice_alloc0?$`, `g_(strn?dup|memdup2?)$`, `apr_pc?alloc$`,
		`CRYPTO_(m|z|re)alloc$`, `sqlite3(_|Mem|Db)?([mM]alloc|[rR]ealloc)\w*$`, `moz_arena_\w*alloc$`,
		// Those of interpreters.
		`_?Py(Object|Mem)_\w*([aA]lloc|ArenaMmap)$`, `_?PyObject_(GC_)?(New|NewVar|Resize)$`, `_?PyType_(Generic)?Alloc`,
		`rb_x(m|c|re)alloc`, `rb_gc_impl_(m|c|re)alloc$`, `rb_(ec_)?(wb_(un)?protected_)?newobj(_of)?$`,
		`_(safe_)?e(m|c|re)alloc(_\w+|2)?$`, `_estrn?dup$`, `__zend_(m|c|re)alloc$`, `_?zend_mm_`,
		`Perl_safesys(m|c|re)alloc$`, `luaM_`, `erts_(alloc|realloc|alcu_\w+|mseg_\w+|sys_alloc)$`)

	// wrapperName matches the names that programs give to allocators of their own. "alloc" alone also ends the
	// names of constructors, which do tell, so it needs a word for memory before it.
	wrapperName = anyOf(`(?i)^[\w:<>, ]*(` +
		`(malloc|calloc|realloc|zalloc|memalign|strn?dup)(0|_?(or_?(die|fail|abort)|wrapper|impl|internal|checked))?|` +
		`(\b|_)(arena|pool|slabs?|mem|memory|heap|bump|zone|region|aligned|safe|checked|my|x)` +
		`(_|::)?alloc(ate)?(_?(aligned|raw|slow))?|` +
		`alloc(ator)?(<.*>)?::(do_)?alloc(ate)?\w*)$`)
)

var startupName = startsWith(
	`(_start|_start_main|__libc_start_main\w*|__libc_start_call_main|__libc_init|libc_start_main_stage2)$`,
	`(start_thread|_*(GI_+)?clone3?|__start_thread|__pthread_start|_pthread_start|thread_start)$`,
	`execute_native_thread_routine$`, `_dl_(start_user|init)$`, `runtime\.(main|goexit|mstart\d?|rt0_go|systemstack)$`)

// rustCrate starts a pattern for the functions of a crate: free ones, and the methods of its types.
const rustCrate = `(<(&|&mut |\*const |\*mut |dyn |&dyn )?)?`

// Standard libraries.
var (
	standardModule = startsWith(
		`lib(c|m|dl|rt|pthread|resolv|stdc\+\+|c\+\+(abi|_shared)?|gcc_s|gomp|gfortran|nss_\w+)(-[\d.]+)?\.(so|dylib|\d)`,
		`ld(-linux|-musl|-[\d.]+\.so|64\.so|\.so)`, `libc\.musl`, `libstd-[[:xdigit:]]+\.`, `linker(64)?$`)
	standardFile = anyOf(`/include/c\+\+/`, `/c\+\+/v1/`, `libstdc\+\+-v3/`, `/lib/(gcc|clang)/`,
		`^/usr/include/([^/]+-linux-[^/]+/)?(bits|sys|c\+\+)/`,
		`^/rustc/`, `^/rust/deps/`, `(^|/)library/(core|alloc|std)/src/`, `/hashbrown-[\d.]+/`)
	standardName = startsWith(`(\S+ )?(std|__gnu_cxx|__cxxabiv1)::`, `__cxa_`, `_*(GI_+)?(strn?dup|v?asprintf|getdelim)$`,
		`(x?_cgo_|crosscall)`, `[\w./-]+\._(Cfunc_(CString|CBytes|_CMalloc|GoString\w*|GoBytes)|cgo_cmalloc)$`)
	// standardCrateName also matches a standard trait's method for a type that has no crate, such as "T" or "[u8]".
	standardCrateName = startsWith(rustCrate+`(std::|hashbrown::|(core|alloc)::[a-z_\d]+::)`, `(str|slice)::`,
		`<[^:]* as (std|core|alloc|hashbrown)::`)

	managedStandardName = startsWith(`L?(javax?|jdk|sun|com[./]sun|kotlinx?|scala|clojure|groovy)[./]`,
		`(android|com\.android|dalvik|libcore|System|Microsoft)\.`,
		`(erlang|lists|maps|binary|ets|dict|sets|string|io_lib|gen_\w+|proc_lib|'?Elixir\.(Enum|Map|String)'?):`)
	managedStandardFile = anyOf(`(^|[ (])(node:|internal/)`, `/lib/(python|ruby/)\d`, `<frozen `)
)

// Scripts, whose files say whose they are and whose functions' names do not. So far these are Python's.
var (
	// scriptFile also matches code without a file, such as "<string>".
	scriptFile = anyOf(`\.py[cw]?$`, `^<[^/]*>$`)
	// loaderFile is the machinery of imports, and launcherFile a command that an installer has written.
	loaderFile   = anyOf(`^<frozen (importlib|zipimport|runpy)`, `/lib(64)?/python[\d.]+t?/(runpy|importlib/__init__)\.py$`)
	launcherFile = anyOf(`(^|/)bin/[^/.]+$`)
	// standardScript includes the methods that dataclasses and named tuples generate.
	standardScript = anyOf(`/lib(64)?/python\d[\d.]*t?/`, `^<(frozen |string>|namedtuple|attrs )`)
	// installedPackage finds the name of the package in the path of an installed file.
	installedPackage = anyOf(`^.*/(?:site|dist)-packages/([^/.]+)`)
	// hostPackage runs other people's code: servers, frameworks, task queues and test runners.
	hostPackage = anyOf(`^(gunicorn|uvicorn|hypercorn|daphne|granian|waitress|cheroot|gevent|eventlet|greenlet|anyio|` +
		`trio|twisted|tornado|aiohttp|sanic|flask|werkzeug|django|asgiref|rest_framework|starlette|fastapi|falcon|` +
		`bottle|click|typer|fire|celery|billiard|kombu|rq|dramatiq|joblib|dask|distributed|ray|_?pytest\w*|pluggy|` +
		`coverage|IPython|ipykernel\w*|traitlets|sentry_sdk|ddtrace|opentelemetry|newrelic)$`)
	// packageRoot is what stands before the name of a module in its file's path.
	packageRoot = anyOf(`^.*/((site|dist)-packages|lib(64)?/python\d[\d.]*t?)/`)
)

// moduleBody is the function that runs a script's top level, also when it is imported.
const moduleBody = "<module>"

// importOf words the import of a file, as in "import numpy.linalg".
func importOf(file string) string {
	name := strings.TrimSuffix(strings.TrimSuffix(packageRoot().ReplaceAllString(file, ""), ".py"), "/__init__")
	name = strings.TrimSuffix(strings.TrimPrefix(name, "<frozen "), ">")
	return "import " + strings.ReplaceAll(name, "/", ".")
}

// Interpreters and virtual machines.
var (
	runtimeModule = startsWith(
		`(lib)?(python|pypy|ruby|php|php-fpm|php-cgi|perl|lua|luajit|tcl|tclsh|node|nodejs|deno|bun|julia|guile|R)`+
			`[\d.-]*[dmt]?(\.so|$)`,
		`(java|dotnet|beam\.smp|mono(-sgen)?)$`, `lib(v8\w*|jvm|art|coreclr|clrjit|clrgc|hostfxr|hostpolicy)\.so`,
		`lib(java|jli|nio|jimage)\.so$`, `libSystem\.[\w.]*Native`)
	runtimePath = anyOf(`/lib-dynload/`, `/lib/jvm/`)
)

// Other libraries. Here a module is matched by its whole path.
var (
	dependencyModule = anyOf(`^(/usr)?/lib(32|64)?(/[^/]+-linux-[^/]+)?/[^/]+\.so`, `^/(system|apex|vendor)/.*\.so$`,
		`/(site-packages|dist-packages|node_modules|gems)/`)
	dependencyFile = anyOf(`^/usr/(local/)?include/`, `/pkg/mod/`, `@v\d+\.\d+[^/]*/`, `cargo/(registry|git)/`,
		`(^|/)(node_modules|site-packages|dist-packages|gems|vendor|third[_-]?party|_deps|vcpkg_installed|\.conan2?)/`,
		`^external/`)
	dependencyName = startsWith(
		`(\S+ )?(boost|absl|folly|fmt|google::protobuf|Eigen|nlohmann|rapidjson|tbb|phmap|robin_hood|ankerl|spdlog)::`,
		`(golang\.org/x|google\.golang\.org)/`)
	dependencyCrateName = startsWith(rustCrate +
		`(serde\w*|tokio\w*|futures\w*|bytes|smallvec|indexmap|bumpalo|rayon\w*|crossbeam\w*|hyper|regex\w*|dashmap)::`)
	managedDependencyName = startsWith(
		`L?(io[./](netty|grpc)|org[./](apache|springframework|hibernate|eclipse|slf4j)|com[./](google|fasterxml))[./]`,
		`(androidx|okio|okhttp3|ch\.qos|it\.unimi)\.`)
)
