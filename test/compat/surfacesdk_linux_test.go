package compat

import (
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
)

func (s surface) addGoSDK(t *testing.T) {
	for _, dir := range []string{"sdk", "sdk/providertest"} {
		found, err := build.ImportDir(testenv.Repo(dir), 0)
		must(t, err)
		for _, name := range found.GoFiles {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(found.Dir, name), nil, 0)
			must(t, err)
			ast.FileExports(file)
			for _, declaration := range file.Decls {
				s.addDeclaration("go "+dir, declaration)
			}
		}
	}
}

func (s surface) addDeclaration(prefix string, declaration ast.Decl) {
	switch d := declaration.(type) {
	case *ast.FuncDecl:
		if d.Recv == nil {
			s.add(prefix, "func", d.Name.Name+signature(d.Type))
		} else if receiver := types.ExprString(d.Recv.List[0].Type); ast.IsExported(strings.TrimPrefix(receiver, "*")) {
			s.add(prefix, "func", "("+receiver+")", d.Name.Name+signature(d.Type))
		}
	case *ast.GenDecl:
		for _, spec := range d.Specs {
			switch spec := spec.(type) {
			case *ast.ValueSpec:
				for _, name := range spec.Names {
					s.add(prefix, d.Tok.String(), name.Name)
				}
			case *ast.TypeSpec:
				s.addType(prefix+" type "+spec.Name.Name, spec.Type)
			}
		}
	}
}

func (s surface) addType(prefix string, definition ast.Expr) {
	switch definition := definition.(type) {
	case *ast.StructType:
		s.add(prefix, "struct")
		for _, field := range definition.Fields.List {
			for _, name := range field.Names {
				s.add(prefix, "field", name.Name, types.ExprString(field.Type))
			}
		}
	case *ast.SelectorExpr: // it hides a type of an internal package
		s.add(prefix)
	default:
		// An interface is one line, since a further method breaks those who implement it.
		ast.Inspect(definition, dropParameterNames)
		s.add(prefix, types.ExprString(definition))
	}
}

// signature leaves out the parameters' names, on which no caller depends.
func signature(function *ast.FuncType) string {
	ast.Inspect(function, dropParameterNames)
	return strings.TrimPrefix(types.ExprString(function), "func")
}

func dropParameterNames(node ast.Node) bool {
	if function, is := node.(*ast.FuncType); is {
		for _, list := range []*ast.FieldList{function.Params, function.Results} {
			if list == nil {
				continue
			}
			var nameless []*ast.Field
			for _, field := range list.List {
				for range max(len(field.Names), 1) {
					nameless = append(nameless, &ast.Field{Type: field.Type})
				}
			}
			list.List = nameless
		}
	}
	return true
}

func (s surface) addCClient(t *testing.T) {
	declarations, _, _ := strings.Cut(readFile(t, testenv.Repo("sdk/c/memcensus.h")), "#define MEMCENSUS_IMPLEMENTED")
	declarations = regexp.MustCompile(`(?s)/\*.*?\*/|//[^\n]*`).ReplaceAllString(declarations, "")
	parameterName := regexp.MustCompile(`( ?\*| )\w+([,)])`)
	for _, function := range regexp.MustCompile(`(?m)^\w.*\bmemcensus_\w+\([^;]*\);`).FindAllString(declarations, -1) {
		s.add("c", strings.NewReplacer(" ,", ",", " )", ")").Replace(parameterName.ReplaceAllString(strings.Join(strings.Fields(function), " "), "$1$2")))
	}
	for _, constant := range regexp.MustCompile(`\bMEMCENSUS_\w+`).FindAllString(declarations, -1) {
		if constant != "MEMCENSUS_H" && constant != "MEMCENSUS_IMPLEMENTED" { // the guards
			s.add("c", constant)
		}
	}
}
