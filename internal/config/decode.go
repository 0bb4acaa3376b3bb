package config

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
)

// decoder fills the structs of this package from a YAML tree. It is our own
// so that every error has a line and a next step, and so that a scalar is
// read as the text that was typed: a password of 007 is not the number 7.
type decoder struct {
	anchors map[string]ast.Node
	lines   map[string]int // where each key, by its dotted path, was last seen
	nodes   int
}

func newDecoder() *decoder {
	return &decoder{anchors: map[string]ast.Node{}, lines: map[string]int{}}
}

// field is where a value goes.
type field struct {
	path string
	tag  reflect.StructTag
}

// item is a list element that may be written as one string.
type item interface {
	shorthand(string)
	setLine(int)
}

func (d *decoder) decode(n ast.Node, v reflect.Value, f field) error {
	n, err := d.resolve(n)
	if err != nil {
		return err
	}
	if _, null := n.(*ast.NullNode); null {
		return nil
	}
	switch v.Kind() {
	case reflect.Struct:
		return d.decodeStruct(n, v, f)
	case reflect.Slice:
		return d.decodeList(n, v, f)
	case reflect.Map:
		return d.decodeMap(n, v, f)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.decode(n, v.Elem(), f)
	default:
		text, ok := scalarText(n)
		if !ok {
			return Errorf(lineOf(n), "%s takes a single value; quote it if it holds brackets or a colon", f.path)
		}
		if err := setScalar(v, text, f); err != nil {
			return Errorf(lineOf(n), "%s: %v", f.path, err)
		}
		return nil
	}
}

// resolve follows anchors and aliases to the node that they stand for.
func (d *decoder) resolve(n ast.Node) (ast.Node, error) {
	for {
		if d.nodes++; d.nodes > maxNodes {
			return nil, Errorf(lineOf(n), "the file expands to more than the limit of %d values", maxNodes)
		}
		switch node := n.(type) {
		case *ast.AnchorNode:
			if _, null := node.Value.(*ast.NullNode); null || node.Value == nil {
				return nil, Errorf(lineOf(n), "YAML reads a value that starts with & as an anchor; put it in quotes")
			}
			d.anchors[node.Name.GetToken().Value] = node.Value
			n = node.Value
		case *ast.AliasNode:
			target, ok := d.anchors[node.Value.GetToken().Value]
			if !ok {
				return nil, Errorf(lineOf(n), "YAML reads a value that starts with * as an alias; put it in quotes")
			}
			n = target
		case *ast.TagNode:
			if node.Start.Value != "!!str" {
				return nil, Errorf(lineOf(n), "YAML reads a value that starts with ! as a tag; put it in quotes")
			}
			n = node.Value
		default:
			return n, nil
		}
		if n == nil {
			return &ast.NullNode{}, nil
		}
	}
}

type pair struct {
	key   string
	line  int
	value ast.Node
	// merged is set for a pair that came through <<, and may be overridden.
	merged bool
}

// pairs lists a mapping's entries, those merged in with << first.
func (d *decoder) pairs(n ast.Node, f field, depth int) ([]pair, error) {
	var values []*ast.MappingValueNode
	switch node := n.(type) {
	case *ast.MappingNode:
		values = node.Values
	case *ast.MappingValueNode:
		values = []*ast.MappingValueNode{node}
	default:
		if f.path == "" {
			return nil, Errorf(lineOf(n), "this is not a pipeline file, which has the keys name, source, target and tables")
		}
		if _, list := n.(*ast.SequenceNode); list && f.path == "target" {
			return nil, Errorf(lineOf(n), "target takes the keys of one; for a list, write `targets:` in its place")
		}
		return nil, Errorf(lineOf(n), "%s takes keys with values, each written as `key: value`", f.path)
	}
	var merged, own []pair
	for _, value := range values {
		if !value.Key.IsMergeKey() {
			key, ok := scalarText(value.Key)
			if !ok {
				return nil, Errorf(lineOf(value.Key), "a key must be a plain word")
			}
			own = append(own, pair{key: key, line: lineOf(value.Key), value: value.Value, merged: depth > 0})
			continue
		}
		if depth >= maxDepth {
			return nil, Errorf(lineOf(value.Key), "<< is nested deeper than the limit of %d levels", maxDepth)
		}
		base, err := d.resolve(value.Value)
		if err != nil {
			return nil, err
		}
		if merged, err = d.pairs(base, f, depth+1); err != nil {
			return nil, err
		}
	}
	return append(merged, own...), nil
}

func (d *decoder) decodeStruct(n ast.Node, v reflect.Value, f field) error {
	if it, ok := reflect.TypeAssert[item](v.Addr()); ok {
		it.setLine(lineOf(n))
		if text, ok := scalarText(n); ok {
			it.shorthand(text)
			return nil
		}
	}
	pairs, err := d.pairs(n, f, 0)
	if err != nil {
		return err
	}
	fields := reflect.VisibleFields(v.Type())
	seen := map[string]int{}
	for at, p := range pairs {
		key := strings.ToLower(strings.TrimSpace(p.key))
		i := slices.IndexFunc(fields, func(sf reflect.StructField) bool { return key != "" && sf.Tag.Get("key") == key })
		// It is not quoted, since it may be the rest of a password.
		if _, bare := p.value.(*ast.NullNode); i < 0 && (bare || strings.Contains(key, "@")) && at > 0 && pairs[at-1].line == p.line {
			return Errorf(p.line, "what follows %s is no key with a value; inside { }, quote a value that holds a comma, and write each key as `key: value`", joinPath(f.path, pairs[at-1].key))
		}
		if i < 0 {
			return unknownKey(p, v.Type(), f.path)
		}
		path := joinPath(f.path, key)
		if first, twice := seen[key]; twice {
			return Errorf(p.line, "%s is already set on line %d; remove one of them", path, first)
		}
		if !p.merged {
			seen[key] = p.line
		}
		d.lines[path] = p.line
		if err := d.decode(p.value, v.Field(i), field{path: path, tag: fields[i].Tag}); err != nil {
			return err
		}
	}
	return nil
}

// decodeList takes a lone element as a list of one.
func (d *decoder) decodeList(n ast.Node, v reflect.Value, f field) error {
	elements := []ast.Node{n}
	if list, ok := n.(*ast.SequenceNode); ok {
		elements = list.Values
	}
	v.Set(reflect.MakeSlice(v.Type(), len(elements), len(elements)))
	for i, element := range elements {
		if _, null := element.(*ast.NullNode); null {
			return Errorf(lineOf(element), "%s has an empty item; remove it, or quote it if it is the name null", f.path)
		}
		var err error
		if target, ok := reflect.TypeAssert[*Target](v.Index(i).Addr()); ok {
			err = d.decodeTarget(element, target)
		} else {
			err = d.decode(element, v.Index(i), f)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// decodeTarget reads one of a list, which may be only its URL.
func (d *decoder) decodeTarget(n ast.Node, t *Target) error {
	*t = defaultTarget()
	t.lines = map[string]int{"target": lineOf(n), "target.url": lineOf(n)}
	if url, ok := scalarText(n); ok {
		if t.URL = Secret(url); anotherURL.MatchString(url) {
			return Errorf(lineOf(n), "this is more than one URL; "+listAdvice)
		}
		return nil
	}
	outer := d.lines
	defer func() { d.lines = outer }()
	d.lines = t.lines
	err := d.decode(n, reflect.ValueOf(t).Elem(), field{path: "target"})
	if err != nil && t.URL == "" && d.keyedByName(n) {
		return Errorf(lineOf(n), "targets is not keyed by name; "+listAdvice+", and its `name:` below that")
	}
	return err
}

const listAdvice = "give each target a line that starts with `- url:`"

var anotherURL = regexp.MustCompile(`\s(\w+://|sqlite:|jsonl:)`)

// keyedByName reports whether a mapping starts with a word of the user's, under which is a target.
func (d *decoder) keyedByName(n ast.Node) bool {
	pairs, err := d.pairs(n, field{path: "target"}, 0)
	if err != nil || len(pairs) == 0 {
		return false
	}
	inner, err := d.pairs(pairs[0].value, field{path: "target"}, 0)
	return err == nil && slices.ContainsFunc(inner, func(p pair) bool { return strings.EqualFold(p.key, "url") })
}

func (d *decoder) decodeMap(n ast.Node, v reflect.Value, f field) error {
	pairs, err := d.pairs(n, f, 0)
	if err != nil {
		return err
	}
	values := make(map[string]string, len(pairs))
	for _, p := range pairs {
		var value string
		if err := d.decode(p.value, reflect.ValueOf(&value).Elem(), f); err != nil {
			return err
		}
		if strings.TrimSpace(value) == "" {
			return Errorf(p.line, "%s: %q has no value; inside { }, quote a value that holds a comma", f.path, p.key)
		}
		values[p.key] = value
	}
	v.Set(reflect.ValueOf(values))
	return nil
}

func scalarText(n ast.Node) (string, bool) {
	switch node := n.(type) {
	case *ast.StringNode:
		return node.Value, true
	case *ast.LiteralNode:
		return node.Value.Value, true
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode:
		return n.GetToken().Value, true
	default:
		return "", false
	}
}

func joinPath(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
