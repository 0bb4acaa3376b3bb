package config

import (
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
)

// ReadFile reads another tool's configuration, within the limit of a pipeline file.
func ReadFile(path string) ([]byte, error) { return readLimited(path) }

// ParseForeign reads another tool's YAML, in the encodings and within the limits of a pipeline
// file, and with errors that quote no value. A key may be given twice. An empty file gives nil.
func ParseForeign(data []byte) (ast.Node, error) {
	if len(data) > maxFileSize {
		return nil, Errorf(0, "the file is larger than the limit of 1 MiB")
	}
	text, err := decodeText(data)
	if err != nil {
		return nil, err
	}
	return parseYAML(text, parser.AllowDuplicateMapKey())
}
