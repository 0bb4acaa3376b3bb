package config

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

type nodeKind uint8

const (
	mapping nodeKind = iota
	list
	scalar
)

// node is one value of a Document. The methods that only read accept nil.
type node struct {
	key      string // empty in an item of a list
	kind     nodeKind
	text     string
	children []*node
}

func (n *node) all() []*node {
	if n == nil {
		return nil
	}
	return n.children
}

func (n *node) child(key string) *node {
	if n == nil {
		return nil
	}
	i := -1
	if n.kind != list {
		i = slices.IndexFunc(n.children, func(c *node) bool { return c.key == key })
	} else if index, err := strconv.Atoi(key); err == nil {
		i = index
	}
	if i < 0 || i >= len(n.children) {
		return nil
	}
	return n.children[i]
}

func (n *node) find(path ...string) *node {
	for _, key := range path {
		n = n.child(key)
	}
	return n
}

func (n *node) get(path ...string) string {
	if n = n.find(path...); n == nil {
		return ""
	}
	return n.text
}

func (n *node) clone() *node {
	c := &node{key: n.key, kind: n.kind, text: n.text}
	for _, child := range n.children {
		c.children = append(c.children, child.clone())
	}
	return c
}

// setText gives n one value, in the long form of its shape.
func (n *node) setText(text string, s shape) {
	*n = node{key: n.key}
	switch key := s.shorthand(); {
	case s.kind() == list:
		n.kind, n.children = list, []*node{{}}
		n.children[0].setText(text, s.child(""))
	case key != "":
		n.children = []*node{{key: key, kind: scalar, text: text}}
	default:
		n.kind, n.text = scalar, text
	}
}

// shape is what the structs say of a place in a document. It is zero under an unknown key.
type shape struct {
	typ   reflect.Type
	tag   reflect.StructTag
	order int  // among the keys of its struct, from 1
	item  bool // of a list
}

var (
	rootShape  = shape{typ: reflect.TypeFor[Pipeline]()}
	keyShapes  = shapesBelow(rootShape.typ, map[reflect.Type]map[string]shape{})
	shorthands = map[reflect.Type]string{reflect.TypeFor[Table](): "name", reflect.TypeFor[Target](): "url", reflect.TypeFor[Hook](): "target"}
)

func shapesBelow(t reflect.Type, all map[reflect.Type]map[string]shape) map[reflect.Type]map[string]shape {
	if t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return all
	}
	all[t] = map[string]shape{}
	for i, f := range reflect.VisibleFields(t) {
		if key := f.Tag.Get("key"); key != "" {
			if f.Type.Kind() == reflect.Pointer {
				f.Type = f.Type.Elem()
			}
			all[t][key] = shape{typ: f.Type, tag: f.Tag, order: i + 1}
			shapesBelow(f.Type, all)
		}
	}
	return all
}

func (s shape) is(kind reflect.Kind) bool { return s.typ != nil && s.typ.Kind() == kind }

func (s shape) isStruct() bool { return s.is(reflect.Struct) }

func (s shape) kind() nodeKind {
	switch {
	case s.is(reflect.Slice):
		return list
	case s.isStruct() || s.is(reflect.Map):
		return mapping
	default:
		return scalar
	}
}

func (s shape) child(key string) shape {
	if s.is(reflect.Slice) || s.is(reflect.Map) {
		return shape{typ: s.typ.Elem(), item: s.is(reflect.Slice)}
	}
	return keyShapes[s.typ][key]
}

// normal is a key as it is stored. The user's own, such as a column's name, is left alone.
func (s shape) normal(key string) string {
	if s.isStruct() {
		return strings.ToLower(strings.TrimSpace(key))
	}
	return key
}

// shorthand is the key that an item written as one string stands for, or "".
func (s shape) shorthand() string {
	if !s.item {
		return ""
	}
	return shorthands[s.typ]
}

// sorted returns the children of n: known keys in the order of their struct, and then the rest.
func (s shape) sorted(n *node) []*node {
	if !s.isStruct() {
		return n.children
	}
	const last = 1 << 10
	return slices.SortedStableFunc(slices.Values(n.children), func(a, b *node) int {
		return cmp.Or(s.child(a.key).order, last) - cmp.Or(s.child(b.key).order, last)
	})
}

// literal returns the text as a JSON number or boolean, if its key takes one.
func (s shape) literal(text string) (string, bool) {
	word := strings.ToLower(strings.TrimSpace(text))
	if s.is(reflect.Int) {
		n, err := parseInt(word)
		return strconv.FormatInt(n, 10), err == nil
	}
	var on bool
	ok := s.is(reflect.Bool) && setScalar(reflect.ValueOf(&on).Elem(), word, field{}) == nil
	return strconv.FormatBool(on), ok
}
