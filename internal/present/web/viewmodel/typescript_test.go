package viewmodel

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
)

var update = flag.Bool("update", false, "rewrite web/src/data/types.ts")

func TestTheTypeScriptTypesAreCurrent(t *testing.T) {
	const path = "../../../../web/src/data/types.ts"
	want := generateTypeScript(t)
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s is stale; run 'make generate' (%v)", path, err)
	}
}

// typeScript translates the types that the views return, as they are encoded to JSON.
type typeScript struct {
	comments     map[string]string // by "Type" or "Type.Field"
	kinds        []string
	declarations map[string]string
}

func generateTypeScript(t *testing.T) string {
	ts := &typeScript{comments: map[string]string{}, declarations: map[string]string{}}
	ts.readSource(t)
	ts.nameOf(reflect.TypeFor[Outcome]())
	recording := record(nil, []*model.Dump{{}}, nil)
	var out strings.Builder
	out.WriteString("// Code generated from internal/present/web/viewmodel by `make generate`. DO NOT EDIT.\n\n")
	fmt.Fprintf(&out, "export const keySeparator = %q;\n", keySeparator)
	fmt.Fprintf(&out, "export const wholeFileTables = [\"%s\"];\n\n", strings.Join(wholeFileTables, `", "`))
	out.WriteString("export type Cell = string | number | boolean | null;\n\nexport interface Responses {\n")
	for _, view := range slices.Sorted(maps.Keys(views)) {
		// A view that fails still returns a nil pointer of its type.
		response, err := New(Subject{Source: Fixed("test", recording)}).Respond(view, nil)
		if response == nil {
			t.Fatalf("%s: %v", view, err)
		}
		fmt.Fprintf(&out, "  %s: %s;\n", view, ts.nameOf(reflect.TypeOf(response)))
	}
	out.WriteString("}\n")
	for _, name := range slices.Sorted(maps.Keys(ts.declarations)) {
		out.WriteString("\n" + ts.comment(name, "") + ts.declarations[name])
	}
	return out.String()
}

// readSource collects what reflection cannot see: the comments, and the constants of type Kind.
func (ts *typeScript) readSource(t *testing.T) {
	paths, _ := filepath.Glob("*.go")
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		var doc, owner string
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.GenDecl:
				doc = node.Doc.Text()
			case *ast.TypeSpec:
				owner, ts.comments[node.Name.Name] = node.Name.Name, doc
			case *ast.Field:
				if node.Tag != nil && len(node.Names) > 0 {
					ts.comments[owner+"."+node.Names[0].Name] = node.Doc.Text()
				}
			case *ast.ValueSpec:
				if fmt.Sprint(node.Type) == "Kind" && len(node.Values) > 0 {
					ts.kinds = append(ts.kinds, node.Values[0].(*ast.BasicLit).Value)
				}
			}
		}
	}
}

func (ts *typeScript) comment(key, indent string) string {
	if ts.comments[key] == "" {
		return ""
	}
	return indent + "/** " + strings.Join(strings.Fields(ts.comments[key]), " ") + " */\n"
}

// nameOf returns the TypeScript for a type, and declares the named types in it.
func (ts *typeScript) nameOf(t reflect.Type) string {
	name := t.Name()
	switch _, isDeclared := ts.declarations[name]; {
	case t.PkgPath() == "":
		return ts.shapeOf(t)
	case isDeclared:
	case t == reflect.TypeFor[Kind]():
		ts.declarations[name] = "export type Kind = " + strings.Join(ts.kinds, " | ") + ";\n"
	case t.Kind() == reflect.Struct:
		ts.declarations[name] = "" // it may contain itself
		ts.declarations[name] = ts.interfaceOf(t)
	default:
		ts.declarations[name] = "export type " + name + " = " + ts.shapeOf(t) + ";\n"
	}
	return name
}

func (ts *typeScript) shapeOf(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "boolean"
	case reflect.String:
		return "string"
	case reflect.Int, reflect.Int64, reflect.Float64:
		return "number"
	case reflect.Interface:
		return "Cell"
	case reflect.Slice:
		return ts.nameOf(t.Elem()) + "[]"
	case reflect.Map:
		return "Readonly<Record<string, " + ts.nameOf(t.Elem()) + ">>"
	case reflect.Pointer:
		// A nil pointer to a struct is left out, and one to a number means unknown.
		if t.Elem().Kind() == reflect.Struct {
			return ts.nameOf(t.Elem())
		}
		return "(" + ts.nameOf(t.Elem()) + " | null)"
	}
	panic("no TypeScript for " + t.String())
}

func (ts *typeScript) interfaceOf(t reflect.Type) string {
	head, body := "export interface "+t.Name(), ""
	for i := range t.NumField() {
		field := t.Field(i)
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if strings.HasPrefix(options, "omit") {
			name += "?"
		}
		if field.Anonymous {
			head += " extends " + ts.nameOf(field.Type)
		} else if field.IsExported() {
			body += ts.comment(t.Name()+"."+field.Name, "  ") + "  " + name + ": " + ts.nameOf(field.Type) + ";\n"
		}
	}
	return head + " {\n" + body + "}\n"
}
