package config

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Kept stands in a masked document for a secret that is stored.
const Kept = "${kept}"

func isKept(text string) bool { return strings.TrimSpace(text) == Kept }

// secretKeys are the keys of a side that may hold a secret, each with what masks its value.
var secretKeys = []struct {
	path []string
	mask func(string) string
}{
	{[]string{"url"}, maskURL},
	{[]string{"password"}, maskPassword},
	{[]string{"tls", "ca"}, maskCertificate},
	{[]string{"tls", "cert"}, maskCertificate},
	{[]string{"tls", "key"}, maskKey},
	{[]string{"tls", "trust_store", "path"}, maskKey},
	{[]string{"tls", "trust_store", "password"}, maskPassword},
	{[]string{"tls", "key_store", "path"}, maskKey},
	{[]string{"tls", "key_store", "password"}, maskPassword},
	{[]string{"tls", "key_store", "key_password"}, maskPassword},
	{[]string{"bcp", "password"}, maskPassword},
}

func (d *Document) targets() []*node {
	targets := slices.Clone(d.root.find("targets").all())
	if target := d.root.child("target"); target != nil {
		targets = append(targets, target)
	}
	return targets
}

func (d *Document) sides() []*node {
	if source := d.root.child("source"); source != nil {
		return append([]*node{source}, d.targets()...)
	}
	return d.targets()
}

// Masked returns a copy with Kept in place of each secret. References stay as they are.
func (d *Document) Masked() *Document {
	masked := d.Clone()
	masked.movePasswords()
	for _, side := range masked.sides() {
		for _, key := range secretKeys {
			if n := side.find(key.path...); n != nil {
				n.text = key.mask(n.text)
			}
		}
	}
	return masked
}

func maskPassword(text string) string {
	if text == "" || isReference(text) {
		return text
	}
	return Kept
}

// maskCertificate is for a certificate that was pasted together with its key.
func maskCertificate(text string) string {
	if strings.Contains(text, "PRIVATE KEY") {
		return Kept
	}
	return text
}

func maskKey(text string) string {
	if IsInline(text) {
		return Kept
	}
	return text
}

// hostPattern takes dashes for a port, since references are blanked with them.
const hostPattern = `(?:\[[\w:.%]*\]|[\pL\pN_.%-]*)(?::\d{0,5}|:-{6,})?`

var (
	serverURL       = regexp.MustCompile(`^[A-Za-z]+://(?:([^:/?#]*)(?::([^/?#]*))?@)?` + hostPattern + `(?:, *` + hostPattern + `)*(?:/[^?#@;=:]*)?(?:\?([^#@]*))?$`)
	fileURL         = regexp.MustCompile(`(?i)^(sqlite|jsonl):`)
	secretParameter = regexp.MustCompile(`(?i)passw|pass$|pwd|secret|token`)
)

// span is a part of a text, or has a start of -1.
type span struct{ start, end int }

func (s span) of(text string) string {
	if s.start < 0 {
		return ""
	}
	return text[s.start:s.end]
}

// urlParts locates what may be secret in a server's URL, in which references are not yet resolved.
type urlParts struct {
	user, password span
	parameters     []span // the values of password and its like
}

// splitURL fails for a URL whose password could be anywhere.
func splitURL(text string) (urlParts, bool) {
	blanked := reference.ReplaceAllStringFunc(text, func(r string) string {
		if isReference(r) {
			return strings.Repeat("-", len(r))
		}
		return r
	})
	m := serverURL.FindStringSubmatchIndex(blanked)
	if m == nil {
		return urlParts{}, false
	}
	parts := urlParts{user: span{m[2], m[3]}, password: span{m[4], m[5]}}
	at := m[6]
	for parameter := range strings.SplitSeq(span{m[6], m[7]}.of(blanked), "&") {
		raw, value, paired := strings.Cut(parameter, "=")
		name, err := url.PathUnescape(raw)
		switch {
		case err != nil, parameter != "" && !paired:
			return urlParts{}, false
		case secretParameter.MatchString(name):
			parts.parameters = append(parts.parameters, span{at + len(raw) + 1, at + len(parameter)})
		case secretParameter.MatchString(value), parts.parameters != nil && !slices.Contains(postgresParameters, name):
			// This may be the rest of a password that holds an &.
			return urlParts{}, false
		}
		at += len(parameter) + 1
	}
	return parts, true
}

func maskURL(raw string) string {
	text := strings.TrimSpace(raw)
	if isReference(text) || fileURL.MatchString(text) || !strings.ContainsAny(text, ":@=") {
		return raw
	}
	parts, ok := splitURL(text)
	if !ok {
		return Kept
	}
	for _, s := range slices.Backward(append([]span{parts.password}, parts.parameters...)) {
		if s.start >= 0 {
			text = text[:s.start] + maskPassword(s.of(text)) + text[s.end:]
		}
	}
	return text
}

// movePasswords takes each password out of its URL, where that changes no meaning.
func (d *Document) movePasswords() {
	for _, side := range d.sides() {
		text := strings.TrimSpace(side.get("url"))
		parts, ok := splitURL(text)
		if !ok || fileURL.MatchString(text) || parts.parameters != nil || parts.user.of(text) == "" || side.child("password") != nil {
			continue
		}
		password := parts.password.of(text)
		if !isReference(password) || password != strings.TrimSpace(password) {
			var err error
			if password, err = url.PathUnescape(password); err != nil || password == "" || strings.Contains(password, "${") || strings.ContainsFunc(password, unprintable) {
				continue
			}
		}
		side.child("url").text = text[:parts.user.end] + text[parts.password.end:]
		side.children = append(side.children, &node{key: "password", kind: scalar, text: password})
	}
}

// Restore puts back each Kept from the stored document, which may be nil. A secret is put
// back only for the same server, reached in the same way, so that nobody who may edit a
// document can have one sent elsewhere or in clear. After an *Error, d is unchanged.
func (d *Document) Restore(from *Document) error {
	restored, stored := d.Clone(), NewDocument()
	if from != nil {
		stored = from.Clone()
	}
	restored.movePasswords()
	stored.movePasswords()
	for _, side := range restored.sides() {
		name, candidates := "target", stored.targets()
		if side.key == "source" {
			name, candidates = "source", []*node{stored.root.child("source")}
		}
		if err := restoreSide(side, name, counterpart(side, candidates)); err != nil {
			return err
		}
	}
	*d = *restored
	return nil
}

// counterpart returns the one stored side that is reached as side is, or nil.
func counterpart(side *node, candidates []*node) *node {
	candidates = slices.DeleteFunc(candidates, func(c *node) bool { return c == nil || !sameWay(side, c) })
	if len(candidates) > 1 {
		candidates = slices.DeleteFunc(candidates, func(c *node) bool {
			return !strings.EqualFold(strings.TrimSpace(c.get("name")), strings.TrimSpace(side.get("name")))
		})
	}
	if len(candidates) != 1 {
		return nil
	}
	return candidates[0]
}

func restoreSide(side *node, name string, stored *node) error {
	for _, key := range secretKeys {
		n := side.find(key.path...)
		if n == nil || !isKept(n.text) && (n.key != "url" || !strings.Contains(n.text, Kept)) {
			continue
		}
		where := name + "." + strings.Join(key.path, ".")
		if own := side.get("name"); own != "" {
			where += " of " + own
		}
		secret := stored.get(key.path...)
		switch {
		case stored == nil:
			return Errorf(0, "%s: no secret is stored for this url with these server, tls and sign-in settings; enter the secret again in place of %s", where, Kept)
		case secret == "" || isKept(secret):
			return Errorf(0, "%s: no secret is stored for this key; enter the secret again in place of %s", where, Kept)
		}
		n.text = secret
	}
	return nil
}

// sameWay reports whether a side has the settings of a stored one that decide who gets its secrets.
func sameWay(side, stored *node) bool {
	// A form changes line endings.
	tidy := func(text string) string { return strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")) }
	same := func(mask func(string) string, path ...string) bool {
		text, was := tidy(side.get(path...)), stored.get(path...)
		return text == tidy(was) || mask != nil && text == tidy(mask(was))
	}
	word := func(n *node, path ...string) string { return strings.ToLower(tidy(n.get(path...))) }
	mode := func(n *node) string {
		unset := TLSOff
		if slices.ContainsFunc(n.find("tls").all(), func(key *node) bool { return key.text != "" || len(key.children) > 0 }) {
			unset = TLSVerify
		} else if address := word(stored, "url"); n.key != "source" && !strings.HasPrefix(address, "kafka:") && !strings.HasPrefix(address, "sqlanywhere:") {
			unset = "" // PostgreSQL then goes by its URL
		}
		return cmp.Or(word(n, "tls", "mode"), string(unset))
	}
	encryption := func(n *node) string {
		return cmp.Or(word(n, "password_encryption"), defaults().Source.PasswordEncryption)
	}
	return same(maskURL, "url") && same(nil, "server") && same(maskCertificate, "tls", "ca") && same(maskCertificate, "tls", "cert") &&
		same(nil, "tls", "server_name") && mode(side) == mode(stored) && encryption(side) == encryption(stored) &&
		same(maskKey, "tls", "trust_store", "path") && same(maskKey, "tls", "key_store", "path") &&
		same(nil, "bcp", "host") && same(nil, "bcp", "port") && same(nil, "bcp", "user") &&
		word(side, "kafka", "sasl") == word(stored, "kafka", "sasl")
}
