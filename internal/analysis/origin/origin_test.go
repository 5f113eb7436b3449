package origin_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/analysis/origin"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

// stackOf reads frames, innermost first and joined by "; ". Each is "function|file|module", of which the end may be
// left out. A "*" before it makes it managed, and a frame with a file is at its line 7.
func stackOf(text string) *model.Stack {
	stack := &model.Stack{}
	for _, part := range slices.Backward(strings.Split(text, "; ")) {
		part, isManaged := strings.CutPrefix(part, "*")
		fields := append(strings.Split(part, "|"), "", "")
		frame := &model.Frame{Address: 0x10}
		if isManaged {
			frame.Kind = model.FrameManaged
		}
		if fields[0] != "" {
			frame.Lines = []model.Line{{Function: fields[0], File: fields[1], Number: 7}}
		}
		if fields[2] != "" {
			frame.Module = &model.Module{Path: fields[2]}
		}
		stack.Frames = append(stack.Frames, frame)
	}
	return stack
}

func TestAStackIsBlamedOnTheProgramsOwnCode(t *testing.T) {
	const lib, start = "/usr/lib/x86_64-linux-gnu/", "; __libc_start_main||/lib/libc.so.6; ||/bin/app"
	const std, site = "/env/lib/python3.13/", "/env/lib/python3.13/site-packages/"
	const py, run = "; PyObject_Vectorcall||/env/bin/python3.13; ", "; Py_RunMain||/env/bin/python3.13" + start
	const gunicorn = "; *run|" + site + "gunicorn/base.py; *<module>|/env/bin/gunicorn" + run
	for _, c := range []struct{ stack, want string }{
		// Allocators, with and without names.
		{"||" + lib + "libjemalloc.so.2; ||" + lib + "libjemalloc.so.2; hold|a.c; main|a.c" + start, "hold (a.c:7) < main (a.c:7)"},
		{"prof_backtrace; imalloc_body; je_malloc_default; malloc; hold; main", "hold < main"},
		{"libtcmalloc.so.4+0x1f00; tc_newarray; Cache::fill", "Cache::fill"},
		{"malloc||/apex/com.android.runtime/lib64/bionic/libc.so; operator new||/system/lib64/libc++.so; decode||/data/app/x/libgame.so", "decode"},
		// Wrappers, and the functions that only sound like them.
		{"||/bin/postgres; MemoryContextAlloc||/bin/postgres; palloc; heap_copy_tuple; sort", "heap_copy_tuple < sort"},
		{"ztrymalloc_usable; zmalloc; dictAddRaw", "dictAddRaw"},
		{"ngx_alloc; ngx_palloc_large; ngx_pcalloc; ngx_create_temp_buf", "ngx_create_temp_buf"},
		{"g_malloc||" + lib + "libglib-2.0.so.0; g_strdup; xstrdup; remember", "remember"},
		{"||/bin/app; shop_malloc; Arena::Allocate; add_order", "add_order via Arena::Allocate"},
		{"allocate_buffers; main", "allocate_buffers < main"},
		{"item_alloc; process_set", "item_alloc < process_set"},
		{"grow; my_malloc; main", "grow < my_malloc < main"},
		// C++.
		{
			"std::__new_allocator::allocate; operator()|/usr/include/c++/12/bits/stl_algo.h; std::vector::resize; load|s.cc",
			"load (s.cc:7) via std::vector::resize",
		},
		{"||" + lib + "libstdc++.so.6; absl::raw_hash_set::resize; boost::any::any; load", "load via boost::any::any"},
		{"shop::Index::build()::{lambda(int&)#1}::operator(); std::for_each; shop::Index::build; main", "shop::Index::build < main"},
		{"node::insert|tree.cc; core::engine::load|engine.cc", "node::insert (tree.cc:7) < core::engine::load (engine.cc:7)"},
		// Rust.
		{
			"__rdl_alloc; <orders::J as core::alloc::global::GlobalAlloc>::alloc|o.rs; __rust_alloc; " +
				"str::repeat|/rustc/5980/library/alloc/src/str.rs; orders::load::{{closure}}|o.rs; orders::load|o.rs; orders::main; main",
			"orders::load (o.rs:7) < orders::main via str::repeat",
		},
		{"<T as alloc::slice::hack::ConvertVec>::to_vec; hashbrown::raw::RawTable<T,A>::reserve; o::load", "o::load via hashbrown::raw::RawTable<T,A>::reserve"},
		{"<alloc::string::String as core::clone::Clone>::clone; <o::Order as core::clone::Clone>::clone", "<o::Order as core::clone::Clone>::clone via <alloc::string::String as core::clone::Clone>::clone"},
		{"tiny::grow|/home/a/.cargo/registry/src/x/tiny-1.0/lib.rs; o::load|src/o.rs", "o::load (o.rs:7) via tiny::grow"},
		// Go.
		{"runtime.growslice; bytes.growSlice; net/http.(*body).Read; io.ReadAll; shop/cart.Load; main.main; runtime.main", "shop/cart.Load < main.main via io.ReadAll"},
		{"github.com/a/b.New|/go/pkg/mod/github.com/a/b@v1.2.0/b.go; main.run|/src/main.go", "main.run (main.go:7) via github.com/a/b.New"},
		{"bufio.NewReaderSize; net/http.(*conn).serve; runtime.goexit", "bufio.NewReaderSize < net/http.(*conn).serve"},
		// Java and JavaScript, also above native frames.
		{"os::malloc||/jdk/libjvm.so; Unsafe_AllocateMemory0||/jdk/libjvm.so; *java.nio.ByteBuffer.allocateDirect|B.java; *App.fill|App.java", "App.fill (App.java:7) via java.nio.ByteBuffer.allocateDirect"},
		{"*io.netty.buffer.Pool.get|P.java; *net.acme.Shop.run|Shop.java", "net.acme.Shop.run (Shop.java:7) via io.netty.buffer.Pool.get"},
		{"*from; *alloc|node:buffer; *parse|/app/node_modules/x/i.js; *handle|/app/s.js; *emit|node:events", "handle (s.js:7) via parse"},
		// Python: its libraries, imports, generated methods, and programs that are installed.
		{"list_resize||/env/bin/python3.13" + py + "*main|/app/job.py; *<module>|/app/job.py" + run, "main (job.py:7)"},
		{"array_copy||" + site + "numpy/m.so" + py + "*copy|" + site + "pandas/g.py; *System.audit|/app/internal/job.py" + run, "System.audit (job.py:7) via copy"},
		{"arrow::Pool::Get||/env/lib/libarrow.so.1; ufunc||" + site + "numpy/m.so" + py + "*gaps|job.py" + run, "gaps (job.py:7) via ufunc"},
		{"fill|ext.c|/app/ext.so" + py + "*load|job.py" + run, "fill (ext.c:7) < load (job.py:7)"},
		{"*__init__|<string>; *load|job.py" + run, "load (job.py:7) via __init__"},
		{"*<module>|" + site + "numpy/__init__.py; *_find_and_load|<frozen importlib._bootstrap>; *<module>|a.py; *<module>|b.py" + run, "<module> (a.py:7) < <module> (b.py:7) via import numpy"},
		{"*loads|" + std + "json/__init__.py; *cart|/app/shop.py; *wsgi_app|" + site + "flask/app.py" + gunicorn, "cart (shop.py:7) via loads"},
		{"*get|" + site + "redis/c.py; *cart|" + site + "shop/views.py; *wsgi_app|" + site + "flask/app.py" + gunicorn, "cart (views.py:7) via get"},
		{"PyList_New||/env/bin/python3.13" + py + "*parse|" + site + "gunicorn/http.py" + gunicorn, "parse (http.py:7) < run (base.py:7)"},
		{"*loads|" + std + "json/__init__.py; *<module>|/home/a/bin/tool" + run, "<module> (tool:7) via loads"},
		{"PyList_New||/env/bin/python3.13" + py + "*recv|" + std + "multiprocessing/c.py; *<module>|<string>" + run, "recv (c.py:7) < <module> (<string>:7)"},
		// Stacks with none of the program's frames.
		{"||" + lib + "libruby-3.1.so.3.1; rb_str_plus||" + lib + "libruby-3.1.so.3.1; ||/usr/bin/ruby3.1" + start, "rb_str_plus"},
		{"new_arena||/bin/python3.11; _PyObject_Malloc||/bin/python3.11; PyList_New||/bin/python3.11", "PyList_New"},
		{"||/bin/memcached; ||/bin/memcached" + start, "memcached+0x10"},
		{"||" + lib + "libjemalloc.so.2", "libjemalloc.so.2+0x10"},
		{strings.Repeat("parse||"+lib+"libbig.so.1; ", 6) + "||/bin/app" + start, "parse"},
	} {
		blame := origin.BlameOf(origin.NewClassifier(wellknown.Heaps).Calls(stackOf(c.stack)))
		var names []string
		for _, call := range blame.Calls {
			names = append(names, call.String())
		}
		got := strings.Join(names, " < ")
		if blame.Via != "" {
			got += " via " + blame.Via
		}
		if got != c.want {
			t.Errorf("%s\nis blamed on %s\nand not on  %s", c.stack, got, c.want)
		}
	}
}

func TestTheTopLevelsOfScriptsAreToldApartByTheirFiles(t *testing.T) {
	calls := origin.NewClassifier(nil).Calls(stackOf("*<module>|a.py; *<module>|b.py"))
	if calls[0].Key() == calls[1].Key() || origin.WithPlace(calls[0].Key(), calls[0].Place) != "<module> (a.py:7)" {
		t.Errorf("the keys are %s and %s", calls[0].Key(), calls[1].Key())
	}
}

func TestAnEmptyStackIsBlamedOnNothing(t *testing.T) {
	for _, stack := range []*model.Stack{nil, {Cut: true}} {
		if blame := origin.BlameOf(origin.NewClassifier(nil).Calls(stack)); len(blame.Calls) > 0 {
			t.Errorf("got %+v", blame)
		}
	}
}
