package config

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// Secret is text that must not be shown. It prints and marshals as a mask.
type Secret string

const mask = "xxxxx"

// Reveal returns the text itself.
func (s Secret) Reveal() string { return string(s) }

func (Secret) String() string { return mask }

// GoString masks the secret in %#v.
func (Secret) GoString() string { return mask }

// MarshalText masks the secret in JSON and in logs.
func (Secret) MarshalText() ([]byte, error) { return []byte(mask), nil }

var reference = regexp.MustCompile(`\$\{([A-Za-z]+):([^}]*)\}`)

// resolvePassword replaces a value that is one reference. Any other value is
// a literal, whatever it holds.
func resolvePassword(s Secret, dir string) (Secret, error) {
	text := strings.TrimSpace(s.Reveal())
	m := reference.FindStringSubmatch(text)
	if m == nil || m[0] != text {
		if bareVariable.MatchString(text) {
			return "", errors.New("a variable is written as ${env:NAME}")
		}
		return s, nil
	}
	value, err := lookUp(m[1], m[2], dir)
	return Secret(value), err
}

var bareVariable = regexp.MustCompile(`^\$\{\w+\}$`)

// resolveURL replaces every reference. One that stands in the user or
// password is escaped, so that it may hold any character.
func resolveURL(s Secret, dir string) (Secret, error) {
	text := strings.TrimSpace(s.Reveal())
	userEnd := strings.LastIndex(text, "@")
	var b strings.Builder
	done := 0
	for _, m := range reference.FindAllStringSubmatchIndex(text, -1) {
		value, err := lookUp(text[m[2]:m[3]], text[m[4]:m[5]], dir)
		if err != nil {
			return "", err
		}
		if m[1] <= userEnd {
			value = url.User(value).String()
		}
		b.WriteString(text[done:m[0]] + value)
		done = m[1]
	}
	return Secret(b.String() + text[done:]), nil
}

func lookUp(kind, name, dir string) (string, error) {
	name = strings.TrimSpace(name)
	switch strings.ToLower(kind) {
	case "env":
		value, ok := os.LookupEnv(name)
		if !ok {
			return "", fmt.Errorf("the environment variable %s is not set", name)
		}
		return value, nil
	case "file":
		data, err := readLimited(absolute(name, dir))
		if err != nil {
			return "", err
		}
		text, err := decodeText(data)
		if err != nil {
			return "", fmt.Errorf("%s is not UTF-8 text", name)
		}
		return strings.TrimRight(text, "\n"), nil
	default:
		return "", errors.New("a reference is ${env:NAME} or ${file:PATH}")
	}
}

func absolute(path, dir string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
