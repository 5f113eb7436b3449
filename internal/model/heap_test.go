package model

import "testing"

func TestAPartHoldsForItsPathAndAllBelow(t *testing.T) {
	heaps := Heaps{{Name: "lisp", Objects: []string{"cells"}, Parts: []Part{
		{Path: "**/free", Role: RoleFree},
		{Path: "cells/*/nursery", Role: RoleYoung},
		{Path: "cells/*", Role: RoleLive},
		{Path: "cells", Role: RolePages},
	}}}
	for path, want := range map[string]Role{
		"lisp": RoleLive, "lisp/free": RoleFree, "lisp/cells/a/free/b": RoleFree, "lisp/freed": RoleLive,
		"lisp/cells": RolePages, "lisp/cells/a": RoleLive, "lisp/cells/a/nursery/b": RoleYoung,
		"lisp/cells/nursery": RoleLive, "lisper/free": RoleLive, "free": RoleLive,
		"malloc/free": RoleFree, "": RoleLive,
	} {
		if got := heaps.RoleOf(path); got != want {
			t.Errorf("%q has the role %q, want %q", path, got, want)
		}
	}
	for path, want := range map[string]bool{"lisp/cells": true, "lisp/cells/a": true, "lisp/cellsize": false, "lisp": false} {
		if got := heaps.Of(path).HoldsObjects(path); got != want {
			t.Errorf("%q holds objects: %v, want %v", path, got, want)
		}
	}
}

func TestAProcesssDeclarationGoesBeforeTheDumpsButNotBeforeMalloc(t *testing.T) {
	dump := Dump{Heaps: Heaps{{Name: "lisp", Title: "the dump's"}}}
	process := ProcessSample{
		Report: Report{Heaps: Heaps{{Name: "lisp", Title: "its own"}, {Name: "malloc", Collected: true}}},
	}
	if heaps := dump.HeapsOf(&process); heaps.Of("lisp/a").Title != "its own" || heaps.Of("malloc").Collected {
		t.Errorf("got %+v and %+v", heaps.Of("lisp/a"), heaps.Of("malloc"))
	}
}
