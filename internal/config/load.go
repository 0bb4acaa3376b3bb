package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on a pipeline file.
const (
	maxFileSize = 1 << 20
	maxDepth    = 16
	maxIndent   = 200
	maxNodes    = 500_000
)

// Error is a fault in what the user asked for, rather than in a database.
type Error struct {
	File    string
	Line    int // 0 when the fault has no place
	Message string

	passing bool
}

// Passing reports whether the document may be right, and the store of one of its secrets was
// only out of reach, so that a later try may succeed.
func (e *Error) Passing() bool { return e.passing }

// Errorf reports a fault at a line of the pipeline file.
func Errorf(line int, format string, args ...any) *Error {
	return &Error{Line: line, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	var place []string
	if e.File != "" {
		place = append(place, e.File)
	}
	if e.Line > 0 {
		place = append(place, fmt.Sprintf("line %d", e.Line))
	}
	if len(place) == 0 {
		return e.Message
	}
	return strings.Join(place, ", ") + ": " + e.Message
}

// Load reads a pipeline file. Relative paths in it start at its folder.
func Load(path string) (*Pipeline, error) {
	data, err := readLimited(path)
	if err != nil {
		return nil, Errorf(0, "cannot read the pipeline file: %v", err)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	p, err := Parse(data, dir)
	if e, ok := errors.AsType[*Error](err); ok {
		e.File = path
	}
	return p, err
}

func readLimited(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than the limit of 1 MiB", path)
	}
	return data, err
}

// Parse reads a pipeline document. Its errors are of type *Error, and never
// quote a URL or a password.
func Parse(data []byte, dir string) (*Pipeline, error) { return parseIn(data, scope{dir: dir}) }

func parseIn(data []byte, in scope) (*Pipeline, error) {
	_, p, lines, err := decodeFile(data)
	if err != nil {
		return nil, err
	}
	if err := p.finish(in, lines); err != nil {
		return nil, err
	}
	return p, nil
}

// decodeFile returns a document's tree, its values over the defaults, and the line of each key.
func decodeFile(data []byte) (ast.Node, *Pipeline, map[string]int, error) {
	if len(data) > maxFileSize {
		return nil, nil, nil, errTooLarge()
	}
	text, err := decodeText(data)
	if err != nil {
		return nil, nil, nil, err
	}
	root, err := parseYAML(text)
	if err != nil {
		return nil, nil, nil, err
	}
	if root == nil {
		return nil, nil, nil, Errorf(0, "the file is empty; `syphon init URL` writes one to start from")
	}
	p, d := defaults(), newDecoder()
	return root, p, d.lines, d.decode(root, reflect.ValueOf(p).Elem(), field{})
}

func errTooLarge() error {
	return Errorf(0, "the document is larger than the limit of 1 MiB; name tables by patterns, or split the pipeline")
}

// decodeText accepts what editors save: a byte order mark, UTF-16 with one,
// and any line ending.
func decodeText(data []byte) (string, error) {
	if bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff}) {
		var err error
		if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
			return "", Errorf(0, "the file is not valid UTF-16; save it as UTF-8")
		}
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(data), "\ufeff"))
	for n, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", Errorf(n+1, "this line is not UTF-8 text; save the file as UTF-8")
		}
	}
	return text, nil
}

// parseYAML returns nil for a file with no document.
func parseYAML(text string, options ...parser.Option) (ast.Node, error) {
	tokens := lexer.Tokenize(text)
	if err := checkNesting(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0, options...)
	if err != nil {
		return nil, syntaxError(err, text)
	}
	var root ast.Node
	for _, doc := range file.Docs {
		if _, directive := doc.Body.(*ast.DirectiveNode); doc.Body == nil || directive {
			continue
		}
		if root != nil {
			return nil, Errorf(lineOf(doc.Body), "a second YAML document starts here; a file holds one pipeline")
		}
		root = doc.Body
	}
	return root, nil
}

// checkNesting refuses deep documents before the recursive parser sees them.
func checkNesting(tokens token.Tokens) error {
	depth := 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			depth++
		case token.SequenceEndType, token.MappingEndType:
			depth = max(depth-1, 0)
		}
		block := t.Type == token.SequenceEntryType || t.Type == token.MappingKeyType
		if depth > maxDepth || block && t.Position.Column > maxIndent {
			return Errorf(t.Position.Line, "the file is nested deeper than the limit of %d levels", maxDepth)
		}
	}
	return nil
}

// syntaxError rewrites the parser's error, whose own text quotes the lines
// around the fault and so may hold a password.
func syntaxError(err error, text string) error {
	var syntax yaml.Error
	if !errors.As(err, &syntax) || syntax.GetToken() == nil {
		return Errorf(0, "the file is not valid YAML")
	}
	line, message := syntax.GetToken().Position.Line, syntax.GetMessage()
	if !strings.HasPrefix(message, "mapping key ") {
		if quote := strings.IndexAny(message, `"`); quote > 0 {
			message = strings.TrimSpace(message[:quote])
		}
	}
	hint := "check the indentation, and quote values that hold : # * & or brackets"
	if lines := strings.Split(text, "\n"); line >= 1 && line <= len(lines) {
		if indent := len(lines[line-1]) - len(strings.TrimLeft(lines[line-1], " \t")); strings.Contains(lines[line-1][:indent], "\t") {
			message, hint = "a tab in the indentation", "indent with spaces"
		}
	}
	return Errorf(line, "not valid YAML (%s); %s", strings.Join(strings.Fields(message), " "), hint)
}

func lineOf(n ast.Node) int {
	if t := n.GetToken(); t != nil && t.Position != nil {
		return t.Position.Line
	}
	return 0
}
