package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"unicode"
)

// YAML returns the document as a pipeline file.
func (d *Document) YAML() []byte {
	if len(d.root.children) == 0 {
		return []byte("{}\n")
	}
	var b bytes.Buffer
	writeBlock(&b, &d.root, rootShape, "", "")
	return b.Bytes()
}

// writeBlock writes a line for each child. The first starts with first, and the rest with indent.
func writeBlock(b *bytes.Buffer, n *node, s shape, first, indent string) {
	for _, child := range s.sorted(n) {
		inner := s.child(child.key)
		b.WriteString(first)
		if first = indent; n.kind == list {
			b.WriteString("-")
		} else {
			b.WriteString(yamlLine(child.key, shape{}) + ":")
		}
		if key := inner.shorthand(); key != "" && len(child.children) == 1 && isShort(child.child(key), inner) {
			child, inner = child.children[0], inner.child(key)
		}
		switch {
		case child.kind == scalar:
			b.WriteString(" " + yamlScalar(child.text, inner, indent+"  ") + "\n")
		case len(child.children) == 0 && child.kind == list:
			b.WriteString(" []\n")
		case len(child.children) == 0:
			b.WriteString(" {}\n")
		case n.kind == list:
			writeBlock(b, child, inner, " ", indent+"  ")
		default:
			writeBlock(b, child, inner, "\n"+indent+"  ", indent+"  ")
		}
	}
}

// isShort reports whether the only key of an item may stand for it.
func isShort(only *node, item shape) bool {
	return only != nil && only.kind == scalar && (item.typ != reflect.TypeFor[Target]() || !anotherURL.MatchString(only.text))
}

var (
	plainText    = regexp.MustCompile(`^[\pL_/$][\pL\pN_./:@*?${}#=&%+,()<>' -]*$`)
	plainSetting = regexp.MustCompile(`^-?\w[\w.-]*$`)
	notPlain     = regexp.MustCompile(`(?i)^(null|true|false|yes|no|on|off)$|: | #|<<|[: ]$`)
)

func yamlScalar(text string, s shape, indent string) string {
	body, ended := strings.CutSuffix(text, "\n")
	lines := strings.Split(body, "\n")
	block := len(lines) > 1 && strings.TrimSpace(body) == body
	for i, line := range lines {
		block = block && !strings.HasSuffix(line, " ") && !strings.ContainsFunc(line, unprintable)
		if line != "" {
			lines[i] = indent + line
		}
	}
	switch {
	case !block:
		return yamlLine(text, s)
	case ended:
		return "|\n" + strings.Join(lines, "\n")
	default:
		return "|-\n" + strings.Join(lines, "\n")
	}
}

func unprintable(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }

// yamlLine quotes whatever another reader of YAML might not take for the same text.
func yamlLine(text string, s shape) string {
	setting := s.typ != nil && !s.is(reflect.String) || s.tag.Get("oneof") != ""
	if setting && plainSetting.MatchString(text) && !strings.EqualFold(text, "null") || plainText.MatchString(text) && !notPlain.MatchString(text) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			b.WriteString(`\` + string(r))
		case r == '\n':
			b.WriteString(`\n`)
		case !unprintable(r):
			b.WriteRune(r)
		case r <= 0xffff:
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			fmt.Fprintf(&b, `\U%08x`, r)
		}
	}
	return `"` + b.String() + `"`
}

// MarshalJSON writes every list as a list and every item in its long form, so that a client
// meets one shape. Secrets are written too; see Masked.
func (d *Document) MarshalJSON() ([]byte, error) {
	return appendJSON(nil, &d.root, rootShape), nil
}

func appendJSON(b []byte, n *node, s shape) []byte {
	if n.kind == scalar {
		if literal, ok := s.literal(n.text); ok {
			return append(b, literal...)
		}
		return appendJSONString(b, n.text)
	}
	brackets := "{}"
	if n.kind == list {
		brackets = "[]"
	}
	b = append(b, brackets[0])
	for i, child := range s.sorted(n) {
		if i > 0 {
			b = append(b, ',')
		}
		if n.kind == mapping {
			b = append(appendJSONString(b, child.key), ':')
		}
		b = appendJSON(b, child, s.child(child.key))
	}
	return append(b, brackets[1])
}

func appendJSONString(b []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // a string always can be
	return append(b, quoted...)
}

// UnmarshalJSON is ParseDocument.
func (d *Document) UnmarshalJSON(data []byte) error {
	parsed, err := ParseDocument(data)
	if err == nil {
		*d = *parsed
	}
	return err
}
