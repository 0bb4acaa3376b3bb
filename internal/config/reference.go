package config

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/syphon-cdc/syphon/internal/vault"
)

// scope is what a document is read in.
type scope struct {
	dir    string  // where relative paths start
	limits *Limits // nil unless the document is confined
}

func (in scope) absolute(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(in.dir, path)
}

var (
	reference      = regexp.MustCompile(`\$\{([A-Za-z]+):([^}]*)\}`)
	knownReference = regexp.MustCompile(`^\$\{(?i:env|file|vault):[^}]*\}$`)
	bareVariable   = regexp.MustCompile(`^\$\{\w+\}$`)

	errKept = errors.New(Kept + " stands for a secret that a server holds and does not export; write the secret, or a reference such as ${env:NAME}, in its place")
)

// isReference reports whether the text is one reference and nothing else.
func isReference(text string) bool { return knownReference.MatchString(strings.TrimSpace(text)) }

// Resolve replaces a value that is one reference. Any other is a literal. Nothing is confined,
// and paths start at the working directory. Its errors are of type *Error.
func Resolve(s Secret) (Secret, error) { return asError(scope{}.password(s)) }

// ResolveURL is Resolve for a URL, which may have references anywhere.
func ResolveURL(s Secret) (Secret, error) { return asError(scope{}.url(s)) }

func asError(s Secret, err error) (Secret, error) {
	if err != nil {
		return "", &Error{Message: err.Error(), passing: isPassing(err)}
	}
	return s, nil
}

func keyError(key string, lines map[string]int, err error) error {
	return &Error{Line: lines[key], Message: key + ": " + err.Error(), passing: isPassing(err)}
}

func isPassing(err error) bool { return errors.Is(err, vault.ErrUnavailable) }

func resolveReferences(side string, url, password *Secret, in scope, lines map[string]int) (err error) {
	if *url, err = in.url(*url); err != nil {
		return keyError(side+".url", lines, err)
	}
	if *password, err = in.password(*password); err != nil {
		return keyError(side+".password", lines, err)
	}
	return nil
}

// password replaces a value that is one reference. Any other value is
// a literal, whatever it holds.
func (in scope) password(s Secret) (Secret, error) {
	text := strings.TrimSpace(s.Reveal())
	switch m := reference.FindStringSubmatch(text); {
	case m != nil && m[0] == text:
		value, err := in.lookUp(m[1], m[2])
		return Secret(value), err
	case text == Kept:
		return "", errKept
	case bareVariable.MatchString(text):
		return "", errors.New("a variable is written as ${env:NAME}")
	}
	return s, nil
}

// url replaces every reference. One that stands in the user or
// password is escaped, so that it may hold any character.
func (in scope) url(s Secret) (Secret, error) {
	text := strings.TrimSpace(s.Reveal())
	if strings.Contains(text, Kept) {
		return "", errKept
	}
	userEnd := strings.LastIndex(text, "@")
	var b strings.Builder
	done := 0
	for _, m := range reference.FindAllStringSubmatchIndex(text, -1) {
		if in.limits != nil && !staysHidden(text, span{m[0], m[1]}) {
			return "", errors.New("on a server, a reference may be the whole URL or its password, but no other part, since those are shown")
		}
		value, err := in.lookUp(text[m[2]:m[3]], text[m[4]:m[5]])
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

// staysHidden reports whether a reference is all of a URL, or of its password.
func staysHidden(text string, at span) bool {
	if at == (span{0, len(text)}) {
		return true
	}
	parts, ok := splitURL(text)
	return ok && !fileURL.MatchString(text) && at == parts.password
}

func (in scope) lookUp(kind, name string) (string, error) {
	name = strings.TrimSpace(name)
	switch strings.ToLower(kind) {
	case "env":
		if err := in.limits.checkEnv(name); err != nil {
			return "", err
		}
		value, ok := os.LookupEnv(name)
		if !ok {
			return "", fmt.Errorf("the environment variable %s is not set", name)
		}
		return value, nil
	case "file":
		path, err := in.limits.admit(in.absolute(name), readFile)
		if err != nil {
			return "", err
		}
		data, err := readLimited(path)
		if err != nil {
			return "", err
		}
		text, err := decodeText(data)
		if err != nil {
			return "", fmt.Errorf("%s is not UTF-8 text", name)
		}
		return strings.TrimRight(text, "\n"), nil
	case "vault":
		secret, err := vault.ParseReference(name)
		if err != nil {
			return "", err
		}
		if err := in.limits.checkVault(secret.Path); err != nil {
			return "", err
		}
		return vault.Read(context.Background(), secret)
	default:
		return "", errors.New("a reference is ${env:NAME}, ${file:PATH} or ${vault:PATH#FIELD}")
	}
}
