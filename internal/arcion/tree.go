package arcion

import (
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"

	"github.com/syphon-cdc/syphon/internal/config"
)

// Limits on a file's tree, which aliases can multiply.
const (
	maxDepth    = 16
	maxSettings = 20_000
)

type kind uint8

const (
	blank kind = iota
	scalar
	mapping
	list
)

// setting is a key of one of the files, or an item of a list. The methods that only read accept nil.
type setting struct {
	file, key string
	// path is the dotted keys that lead to it.
	path     string
	line     int
	kind     kind
	text     string
	children []*setting
	// taken is set once it is carried, or a note has told of it.
	taken bool
}

// get marks a child as taken. One that has no value is as good as absent.
func (s *setting) get(key string) *setting {
	for _, child := range s.all() {
		if s.kind == mapping && strings.EqualFold(child.key, key) {
			if child.taken = true; child.kind != blank {
				return child
			}
		}
	}
	return nil
}

// has reports whether a key is there, even with no value.
func (s *setting) has(key string) bool {
	return slices.ContainsFunc(s.all(), func(child *setting) bool { return strings.EqualFold(child.key, key) })
}

func (s *setting) all() []*setting {
	if s == nil {
		return nil
	}
	return s.children
}

// takeAll is for a setting whose parts are not to be shown, or need no word each.
func (s *setting) takeAll() {
	s.taken = true
	for _, child := range s.children {
		child.takeAll()
	}
}

// untaken lists the outermost settings that nothing has read.
func (s *setting) untaken() (rest []*setting) {
	for _, child := range s.all() {
		if child.taken || s.kind == list && child.kind == mapping {
			rest = append(rest, child.untaken()...)
		} else {
			rest = append(rest, child)
		}
	}
	return rest
}

func (s *setting) errorf(format string, args ...any) error {
	return &config.Error{File: s.file, Line: s.line, Message: s.path + " " + fmt.Sprintf(format, args...)}
}

// refuseRepeats fails for a key that is given twice, since either could be meant.
func (s *setting) refuseRepeats() error {
	first := map[string]int{}
	for _, child := range s.all() {
		key := strings.ToLower(child.key)
		if s.key == "tables" { // whose keys are names, and a server may tell their letter case
			key = child.key
		}
		if line, twice := first[key]; twice && s.kind == mapping {
			return child.errorf("is already set on line %d; remove one of them", line)
		}
		first[key] = child.line
		if err := child.refuseRepeats(); err != nil {
			return err
		}
	}
	return nil
}

// reader makes the tree of one file.
type reader struct {
	file    string
	anchors map[string]ast.Node
	count   int
}

func read(f File) (*setting, error) {
	root := &setting{file: f.Name, path: "the file"}
	node, err := config.ParseForeign(f.Data)
	if err != nil {
		return nil, inFile(err, f.Name)
	}
	r := reader{file: f.Name, anchors: map[string]ast.Node{}}
	if err := r.fill(root, node, 0); err != nil {
		return nil, err
	}
	if root.kind != mapping && root.kind != blank {
		return nil, root.errorf("is not one of Arcion's, whose lines are each `key: value`")
	}
	return root, nil
}

func (r *reader) fill(s *setting, node ast.Node, depth int) error {
	if r.count++; r.count > maxSettings || depth > maxDepth {
		return &config.Error{File: r.file, Line: s.line, Message: fmt.Sprintf("the file is past the limit of %d values in %d levels", maxSettings, maxDepth)}
	}
	switch n := node.(type) {
	case nil, *ast.NullNode:
	case *ast.AnchorNode:
		r.anchors[n.Name.GetToken().Value] = n.Value
		return r.fill(s, n.Value, depth+1)
	case *ast.AliasNode:
		target, ok := r.anchors[n.Value.GetToken().Value]
		if !ok {
			return s.errorf("starts with *, which YAML reads as an alias; put it in quotes")
		}
		return r.fill(s, target, depth+1)
	case *ast.TagNode:
		if n.Start.Value != "!!str" {
			return s.errorf("starts with !, which YAML reads as a tag; put it in quotes")
		}
		return r.fill(s, n.Value, depth+1)
	case *ast.MappingNode:
		return r.fillMapping(s, n.Values, depth)
	case *ast.MappingValueNode:
		return r.fillMapping(s, []*ast.MappingValueNode{n}, depth)
	case *ast.SequenceNode:
		s.kind = list
		for _, value := range n.Values {
			item := &setting{file: r.file, path: s.path, line: lineOf(value, s.line)}
			s.children = append(s.children, item)
			if err := r.fill(item, value, depth+1); err != nil {
				return err
			}
		}
	case *ast.LiteralNode:
		s.kind, s.text = scalar, n.Value.Value
	case ast.ScalarNode:
		s.kind, s.text = scalar, n.GetToken().Value
	default:
		return s.errorf("is written in a form of YAML that is not read; write it as `key: value`")
	}
	return nil
}

func (r *reader) fillMapping(s *setting, pairs []*ast.MappingValueNode, depth int) error {
	const longestKey = 255
	s.kind = mapping
	for _, pair := range pairs {
		key := pair.Key.GetToken().Value
		child := &setting{file: r.file, key: key, path: key, line: lineOf(pair.Key, s.line)}
		if len(key) > longestKey {
			return &config.Error{File: r.file, Line: child.line, Message: fmt.Sprintf("this key is longer than the limit of %d bytes", longestKey)}
		}
		if s.line > 0 {
			child.path = s.path + "." + key
		}
		if pair.Key.IsMergeKey() {
			return child.errorf("merges keys from elsewhere, which is not read; write them out")
		}
		s.children = append(s.children, child)
		if err := r.fill(child, pair.Value, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func lineOf(n ast.Node, otherwise int) int {
	if n == nil || n.GetToken() == nil || n.GetToken().Position == nil {
		return otherwise
	}
	return n.GetToken().Position.Line
}
