// Package vault reads secrets from the key/value engines of HashiCorp Vault.
//
// Its errors hold no secret, and no text of the server's, which could repeat one.
package vault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"
)

// Reference names one field of a secret.
type Reference struct {
	// Path is as `vault kv get` takes it. No part of it is empty, or only dots.
	Path  string
	Field string
}

// ParseReference reads PATH#FIELD.
func ParseReference(text string) (Reference, error) {
	path, field, _ := strings.Cut(text, "#")
	r := Reference{Path: strings.Trim(strings.TrimSpace(path), "/"), Field: strings.TrimSpace(field)}
	if r.Path == "" || r.Field == "" {
		return Reference{}, errors.New("a secret in Vault is written with its path and field, as in ${vault:secret/ase#password}")
	}
	odd := strings.ContainsAny(r.Path, `%?\`) || strings.ContainsFunc(r.Path+r.Field, unicode.IsControl)
	if odd || slices.ContainsFunc(strings.Split(r.Path, "/"), func(part string) bool { return strings.Trim(part, ". ") == "" }) {
		return Reference{}, errors.New(`a path in Vault cannot have an empty part, a part of dots, a control character, or % ? \`)
	}
	return r, nil
}

// Read returns the field's latest value, from the Vault that the environment names now.
func Read(ctx context.Context, r Reference) (string, error) {
	c, err := fromEnvironment()
	if err != nil {
		return "", err
	}
	defer c.http.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	var secret fields
	err = c.signedIn(ctx, func() (err error) {
		secret, err = c.secret(ctx, r.Path)
		return err
	})
	switch {
	case errors.Is(err, status(http.StatusForbidden)):
		return "", fmt.Errorf("the Vault at %s refuses to read %s; check the path, that the token has not expired, and that its policy allows it", c.address, r.Path)
	case errors.Is(err, status(http.StatusNotFound)) && strings.Contains(r.Path, "/data/"):
		return "", fmt.Errorf("there is no secret %s in Vault; write the path as for `vault kv get`, without data/", r.Path)
	case errors.Is(err, status(http.StatusNotFound)):
		return "", fmt.Errorf("there is no secret %s in Vault, or it is deleted; check the path with `vault kv get`", r.Path)
	case err != nil:
		return "", err
	}
	return secret.text(r)
}

type fields map[string]json.RawMessage

func (f fields) text(r Reference) (string, error) {
	raw, ok := f[r.Field]
	if !ok {
		return "", fmt.Errorf("the secret %s in Vault has no field %q; it has %.200q", r.Path, r.Field, slices.Sorted(maps.Keys(f)))
	}
	var text string
	switch raw[0] {
	case '{', '[', 'n':
		return "", fmt.Errorf("the field %q of the secret %s in Vault is not text; store a string there", r.Field, r.Path)
	case '"':
		err := json.Unmarshal(raw, &text)
		return text, err
	default:
		return string(raw), nil
	}
}

// secret asks which engine has the path, since version 2 keeps its secrets under data/. Any
// token that may read a path may ask that.
func (c *client) secret(ctx context.Context, path string) (fields, error) {
	var mount struct {
		Data struct {
			Path, Type string
			Options    struct{ Version string }
		}
	}
	if err := c.call(ctx, "sys/internal/ui/mounts/"+path, nil, &mount); err != nil {
		return nil, err
	}
	// Reading another engine's path may issue credentials, or show the token itself.
	if kind := mount.Data.Type; kind != "kv" && kind != "generic" {
		return nil, fmt.Errorf("%s is not in a key/value engine of Vault, and Syphon reads no other", path)
	}
	if mount.Data.Options.Version != "2" {
		var reply struct{ Data fields }
		err := c.call(ctx, path, nil, &reply)
		return reply.Data, err
	}
	// The mount's path may start with namespaces that ours leaves out.
	prefix := mount.Data.Path
	for !strings.HasPrefix(path+"/", prefix) {
		_, prefix, _ = strings.Cut(prefix, "/")
	}
	if prefix == "" || len(path) < len(prefix) {
		return nil, status(http.StatusNotFound)
	}
	var reply struct{ Data struct{ Data fields } }
	err := c.call(ctx, prefix+"data/"+path[len(prefix):], nil, &reply)
	return reply.Data.Data, err
}
