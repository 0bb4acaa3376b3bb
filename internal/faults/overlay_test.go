package faults

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// writeOverlay returns the file that has `go build -overlay` put the mutants into the program. A
// function that one edits begins with its edited body, which runs if the program has that mutant's name.
func writeOverlay(mutants []mutant) (string, error) {
	variants := map[string][]variant{}
	for _, m := range mutants {
		for _, e := range m.edits {
			path, v, err := e.apply()
			if err != nil {
				return "", err
			}
			v.mutant = m.file()
			if slices.ContainsFunc(variants[path], func(other variant) bool { return other.at == v.at && other.mutant == v.mutant }) {
				return "", fmt.Errorf("the mutant %q edits a function of %s twice; make one edit of them", m.name, path)
			}
			variants[path] = append(variants[path], v)
		}
	}
	replace := map[string]string{}
	for path, all := range variants {
		original, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		code := string(original)
		slices.SortFunc(all, func(a, b variant) int { return b.at - a.at })
		for _, v := range all {
			choice := fmt.Sprintf("\nif mutantPath.Base(mutantOS.Args[0]) == %q {\n%s\n}\n", v.mutant, v.body)
			if v.at == len(original) {
				choice = "func init() {" + choice + "}\n"
			}
			code = code[:v.at] + choice + code[v.at:]
		}
		code = strings.Replace(code, "\nimport ", "\nimport (mutantOS \"os\"; mutantPath \"path\")\nimport ", 1)
		replace[path] = filepath.Join(programs, fmt.Sprintf("%d-%s", len(replace), filepath.Base(path)))
		if err := os.WriteFile(replace[path], []byte(code), 0o600); err != nil {
			return "", err
		}
	}
	text, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return "", err
	}
	path := filepath.Join(programs, "overlay.json")
	return path, os.WriteFile(path, text, 0o600)
}

// variant is a statement that does an edited function's work, and returns. It goes at that offset.
// At the file's end, it is one that sets an edited variable.
type variant struct {
	mutant, body string
	at           int
}

func (e edit) apply() (path string, v variant, err error) {
	path, code, err := e.find()
	if err != nil {
		return "", v, err
	}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, code, 0)
	if err != nil {
		return "", v, err
	}
	offset := func(p token.Pos) int { return files.Position(p).Offset }
	end := strings.Index(code, e.anchor) + len(e.anchor)
	edited := strings.Replace(code, e.anchor, strings.ReplaceAll(e.replacement, "$0", e.anchor), 1)
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.ValueSpec); ok && offset(spec.Pos()) < end && end <= offset(spec.End()) {
			return path, variant{at: len(code), body: edited[offset(spec.Pos()) : offset(spec.End())+len(edited)-len(code)]}, nil
		}
		f, ok := node.(*ast.FuncDecl)
		if !ok || end <= offset(f.Body.Lbrace) || end > offset(f.End()) {
			continue
		}
		results, body := code[offset(f.Type.Params.End()):offset(f.Body.Lbrace)], edited[offset(f.Body.Lbrace):offset(f.End())+len(edited)-len(code)]
		if v.at, v.body = offset(f.Body.Lbrace)+1, "func()"+results+body+"()"; f.Type.Results == nil {
			v.body += "\nreturn"
		} else {
			v.body = "return " + v.body
		}
		return path, v, nil
	}
	return "", v, fmt.Errorf("%s has %q outside a function or a variable; give the mutant an anchor within one", path, e.anchor)
}

// find returns the file that has the anchor.
func (e edit) find() (path, code string, err error) {
	pattern, err := filepath.Abs(filepath.Join("..", e.pkg, "*.go"))
	if err != nil {
		return "", "", err
	}
	paths, _ := filepath.Glob(pattern) // it fails only for a bad pattern, and then nothing matches
	matches := 0
	for _, candidate := range paths {
		text, err := os.ReadFile(candidate)
		if err != nil {
			return "", "", err
		}
		if n := strings.Count(string(text), e.anchor); n > 0 && !strings.HasSuffix(candidate, "_test.go") {
			path, code, matches = candidate, string(text), matches+n
		}
	}
	if matches != 1 {
		return "", "", fmt.Errorf("internal/%s has %q %d times; give the mutant an anchor that it has once", e.pkg, e.anchor, matches)
	}
	return path, code, nil
}
