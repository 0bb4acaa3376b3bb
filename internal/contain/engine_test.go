package contain_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"
)

// engine lists the packages that work for one pipeline on a server.
var engine = []string{"connect", "monitor", "pipeline", "query", "selftest", "source", "spool", "sqlany", "target", "verify", "wire"}

// bare counts, by function, the goroutines that are left out. None decodes a row.
var bare = map[string]int{
	"monitor.hangUp":         1, // closes a target
	"postgres.startWatching": 1, // outlives any context
	"logscan.tell":           1, // waits for a group
	"dbcapi.Connect":         1, // frees a connection
	"dbcapi.Close":           1, // the same
	"dbcapi.run":             1, // cancels a request
	"tds.Welcome":            1, // joins a peer's packets, and has no context
}

func TestTheEngineContainsItsGoroutines(t *testing.T) {
	root, found := os.DirFS(".."), map[string]int{}
	for _, top := range engine {
		err := fs.WalkDir(root, top, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || strings.HasSuffix(path.Dir(name), "test") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), path.Join("..", name), nil, parser.SkipObjectResolution)
			if err != nil {
				return err
			}
			for _, d := range file.Decls {
				if f, ok := d.(*ast.FuncDecl); ok {
					for node := range ast.Preorder(f) {
						if startsGoroutine(node) && !usesContain(node) {
							found[file.Name.Name+"."+f.Name.Name]++
						}
					}
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	for function, n := range found {
		if n > bare[function] {
			t.Errorf("%s starts a goroutine whose panic would end all of a server's pipelines; start it through contain.Func or contain.Task", function)
		}
	}
	for function, n := range bare {
		if found[function] < n {
			t.Errorf("%s has fewer bare goroutines than are listed; take it off the list", function)
		}
	}
}

func startsGoroutine(node ast.Node) bool {
	if call, ok := node.(*ast.CallExpr); ok {
		method, ok := call.Fun.(*ast.SelectorExpr)
		return ok && method.Sel.Name == "Go"
	}
	_, ok := node.(*ast.GoStmt)
	return ok
}

func usesContain(root ast.Node) bool {
	for node := range ast.Preorder(root) {
		if name, ok := node.(*ast.Ident); ok && name.Name == "contain" {
			return true
		}
	}
	return false
}
