package config

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml/ast"
)

// Document is a pipeline document as it was written: it may lack keys, and has no default
// filled in and no reference resolved. It holds secrets in clear; see Masked.
//
// A path is a list of keys, in which an item of a list is its decimal index. The zero value
// is an empty document.
type Document struct{ root node }

// NewDocument returns a document with no keys.
func NewDocument() *Document { return &Document{} }

// ParseDocument reads YAML or JSON. It refuses what Parse would for the form of the document
// or of one value, with the same *Error. A plain password in a URL is moved to `password`.
func ParseDocument(data []byte) (*Document, error) {
	root, p, _, err := decodeFile(data)
	if err != nil {
		return nil, err
	}
	if err := p.countTargets(); err != nil {
		return nil, err
	}
	d := NewDocument()
	b := builder{decoder: newDecoder()}
	if _, err := b.build(root, &d.root, rootShape); err != nil {
		return nil, err
	}
	d.movePasswords()
	if len(d.YAML()) > maxFileSize {
		return nil, errTooLarge()
	}
	return d, nil
}

// builder makes the tree of a document that the decoder has accepted.
type builder struct {
	*decoder
	bytes int // of text so far, which aliases can multiply
}

// build reads n into the node, which may hold keys that were merged in. It reports whether n
// has a value.
func (b *builder) build(n ast.Node, into *node, s shape) (bool, error) {
	n, err := b.resolve(n)
	if _, null := n.(*ast.NullNode); null || err != nil {
		return false, err
	}
	if s.kind() == list {
		elements := []ast.Node{n}
		if sequence, ok := n.(*ast.SequenceNode); ok {
			elements = sequence.Values
		}
		*into = node{kind: list}
		for _, element := range elements {
			item := &node{kind: s.child("").kind()}
			if _, err := b.build(element, item, s.child("")); err != nil {
				return false, err
			}
			into.children = append(into.children, item)
		}
		return true, nil
	}
	if text, ok := scalarText(n); ok {
		into.setText(text, s)
		return true, b.count(text)
	}
	return true, b.buildMapping(n, into, s)
}

func (b *builder) buildMapping(n ast.Node, into *node, s shape) error {
	pairs, err := b.pairs(n, field{}, 0)
	if err != nil {
		return err
	}
	if !s.isStruct() {
		*into = node{}
	}
	byKey := make(map[string]*node, len(pairs))
	for _, child := range into.children {
		byKey[child.key] = child
	}
	for _, p := range pairs {
		key := s.normal(p.key)
		child := cmp.Or(byKey[key], &node{})
		given, err := b.build(p.value, child, s.child(key))
		if err := cmp.Or(err, b.count(key)); err != nil {
			return err
		}
		if child.key = key; given && byKey[key] == nil {
			byKey[key], into.children = child, append(into.children, child)
		}
	}
	return nil
}

func (b *builder) count(text string) error {
	if b.bytes += len(text); b.bytes > maxFileSize {
		return errTooLarge()
	}
	return nil
}

// Clone returns a copy that shares nothing.
func (d *Document) Clone() *Document { return &Document{root: *d.root.clone()} }

// Get returns a single value, or "" if there is none.
func (d *Document) Get(path ...string) string { return d.root.get(path...) }

// Len counts the items of a list or the keys of a mapping.
func (d *Document) Len(path ...string) int { return len(d.root.find(path...).all()) }

// Set gives a key a value, and makes the mappings and lists that lead to it. An index equal to
// Len appends, and a greater one does nothing. An empty value removes the key, as a blank field
// of a form would. Nothing is checked until the document is next parsed.
func (d *Document) Set(value string, path ...string) {
	if value == "" {
		d.Delete(path...)
	} else if n, s := d.reach(path); n != nil {
		n.setText(value, s)
	}
}

// SetList gives a key a list, which may be empty.
func (d *Document) SetList(values []string, path ...string) {
	n, s := d.reach(path)
	if n == nil {
		return
	}
	*n = node{key: n.key, kind: list}
	for _, value := range values {
		item := &node{}
		item.setText(value, s.child(""))
		n.children = append(n.children, item)
	}
}

// reach returns the node at a path, having made it if need be.
func (d *Document) reach(path []string) (*node, shape) {
	if !d.canReach(path) {
		return nil, shape{}
	}
	n, s := &d.root, rootShape
	for _, key := range path {
		if n.kind == scalar {
			*n = node{key: n.key}
		}
		key, s = s.normal(key), s.child(s.normal(key))
		child := n.child(key)
		if child == nil {
			if child = (&node{kind: s.kind()}); n.kind == mapping {
				child.key = key
			}
			n.children = append(n.children, child)
		}
		n = child
	}
	return n, s
}

// canReach reports whether each index of a path is that of an item, or of the next.
func (d *Document) canReach(path []string) bool {
	n, s := &d.root, rootShape
	for _, key := range path {
		if n == nil && s.kind() == list || n != nil && n.kind == list {
			if i, err := strconv.Atoi(key); err != nil || i < 0 || i > len(n.all()) {
				return false
			}
		}
		n, s = n.child(s.normal(key)), s.child(s.normal(key))
	}
	return len(path) > 0
}

// Delete removes a key or an item, and the keys above it that are left with an empty mapping.
func (d *Document) Delete(path ...string) {
	for ; len(path) > 0; path = path[:len(path)-1] {
		parent, child := d.root.find(path[:len(path)-1]...), d.root.find(path...)
		if child == nil {
			return
		}
		parent.children = slices.DeleteFunc(parent.children, func(n *node) bool { return n == child })
		if parent.kind == list || parent.key == "" || len(parent.children) > 0 {
			return
		}
	}
}

// SameHooks reports whether d has the hooks of other, which is the earlier document and may be
// nil. Those of a table that d no longer lists do not count.
func (d *Document) SameHooks(other *Document) bool {
	if other == nil {
		other = NewDocument()
	}
	earlier := other.tableHooks()
	for name, hooks := range d.tableHooks() {
		if !slices.Equal(hooks, earlier[name]) {
			return false
		}
	}
	return slices.Equal(hooksOf(&d.root), hooksOf(&other.root))
}

type placedHook struct{ when, source, target string }

func (d *Document) tableHooks() map[string][]placedHook {
	hooks := map[string][]placedHook{}
	for _, table := range d.root.find("tables").all() {
		name := strings.TrimSpace(table.get("name"))
		hooks[name] = append(hooks[name], hooksOf(table)...)
	}
	return hooks
}

func hooksOf(owner *node) []placedHook {
	var hooks []placedHook
	for _, f := range reflect.VisibleFields(reflect.TypeFor[Hooks]()) {
		when := f.Tag.Get("key")
		for _, hook := range owner.find("hooks", when).all() {
			hooks = append(hooks, placedHook{when, hook.get("source"), hook.get("target")})
		}
	}
	return hooks
}
