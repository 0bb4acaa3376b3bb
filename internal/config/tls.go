package config

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// TLS secures the connection to a source or a target.
type TLS struct {
	Mode TLSMode `key:"mode" oneof:"off verify insecure"`
	// CA and Cert are each a file's path or, if IsPEM, the certificates themselves.
	CA   string `key:"ca"`
	Cert string `key:"cert"`
	// Key is a file's path, unless there is a KeyPEM.
	Key        string `key:"key"`
	ServerName string `key:"server_name"`
	// TrustStore is in place of CA, and KeyStore of Cert and Key.
	TrustStore TrustStore `key:"trust_store"`
	KeyStore   KeyStore   `key:"key_store"`

	// KeyPEM is a key that was given as text, or by a reference.
	KeyPEM Secret
}

// TLSMode says whether TLS is used and the server's certificate checked.
type TLSMode string

// The TLS modes. There is no fallback from one to another.
const (
	TLSOff      TLSMode = "off"
	TLSVerify   TLSMode = "verify"
	TLSInsecure TLSMode = "insecure"
)

// IsPEM reports whether the value of a TLS key is PEM text, rather than a path.
func IsPEM(value string) bool { return strings.Contains(value, "-----BEGIN") }

var bareBase64 = regexp.MustCompile(`^\s*M[A-Za-z0-9+/= ]{60,}\s*$`) // DER starts with a sequence, whose tag reads as M

// IsInline is IsPEM, but holds also for a key that has lost its first line, which must not be
// shown as a path would be.
func IsInline(value string) bool {
	return strings.Contains(value, "-----") || strings.Contains(strings.TrimSpace(value), "\n") || bareBase64.MatchString(value)
}

func (t *TLS) finish(side string, in scope, lines map[string]int) error {
	if *t == (TLS{}) {
		t.Mode = TLSOff
	}
	t.Mode = cmp.Or(t.Mode, TLSVerify)
	if err := t.finishStores(side, in, lines); err != nil {
		return err
	}
	if (t.Cert == "") != (t.Key == "") {
		return Errorf(lines[side+".tls"], "%s.tls: a client certificate needs both cert and key", side)
	}
	for _, f := range []struct {
		key, block string
		value      *string
	}{{"ca", "CERTIFICATE", &t.CA}, {"cert", "CERTIFICATE", &t.Cert}, {"key", "PRIVATE KEY", &t.Key}} {
		key := side + ".tls." + f.key
		text, err := in.password(Secret(*f.value))
		switch {
		case err != nil:
			return keyError(key, lines, err)
		case !isReference(*f.value) && !IsInline(*f.value):
			*f.value = in.absolute(*f.value)
			continue
		}
		blocks := pemBlocks(text.Reveal(), f.block)
		switch {
		case blocks == "":
			return Errorf(lines[key], "%s holds no %s in PEM form without a passphrase; give a file's path, or the whole text from -----BEGIN to -----END, with its line breaks", key, strings.ToLower(f.block))
		case f.value != &t.Key:
			*f.value = blocks
		case isReference(t.Key):
			t.KeyPEM = Secret(blocks)
		default:
			t.Key, t.KeyPEM = "", Secret(blocks)
		}
	}
	return nil
}

// pemBlocks returns only the blocks of one kind, so that a key which was pasted with its
// certificate is never taken for public.
func pemBlocks(text, kind string) string {
	var tidy, blocks []byte
	for line := range strings.Lines(string(withoutMarks([]byte(text)))) {
		tidy = append(append(tidy, strings.TrimSpace(line)...), '\n')
	}
	for block, rest := pem.Decode(tidy); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, kind) && !strings.HasPrefix(block.Type, "ENCRYPTED") && len(block.Headers) == 0 {
			blocks = append(blocks, pem.EncodeToMemory(block)...)
		}
	}
	return string(blocks)
}

// Load reads the certificates, and returns a client's configuration, or nil for no TLS.
func (t TLS) Load() (*tls.Config, error) {
	if t.Mode != TLSVerify && t.Mode != TLSInsecure {
		return nil, nil
	}
	cfg := &tls.Config{ServerName: t.ServerName, InsecureSkipVerify: t.Mode == TLSInsecure, MinVersion: tls.VersionTLS12}
	switch text, name, err := t.authorities(); {
	case err != nil:
		return nil, err
	case name != "":
		if cfg.RootCAs = x509.NewCertPool(); !cfg.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("the CA %s holds no PEM certificate", name)
		}
	}
	if t.KeyStore.Path != "" {
		pair, err := t.KeyStore.load()
		if err != nil {
			return nil, err
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	if t.Cert == "" {
		return cfg, nil
	}
	cert, certName, certErr := readPEM(t.Cert)
	key, keyName, keyErr := readPEM(cmp.Or(t.KeyPEM.Reveal(), t.Key))
	if err := cmp.Or(certErr, keyErr); err != nil {
		return nil, fmt.Errorf("load the client certificate: %w", err)
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("load the client certificate %s with key %s: %w", certName, keyName, err)
	}
	cfg.Certificates = []tls.Certificate{pair}
	return cfg, nil
}

// Authorities returns the certificates to trust as PEM, or "" if none are given.
func (t TLS) Authorities() (string, error) {
	text, _, err := t.authorities()
	return pemBlocks(string(text), "CERTIFICATE"), err
}

func (t TLS) authorities() (text []byte, name string, err error) {
	switch {
	case t.TrustStore.Path != "":
		certificates, err := t.TrustStore.PEM()
		return []byte(certificates), "store " + t.TrustStore.Path, err
	case t.CA == "":
		return nil, "", nil
	}
	if text, name, err = readPEM(t.CA); err != nil {
		return nil, "", fmt.Errorf("read the CA file: %w", err)
	}
	return text, name, nil
}

// readPEM returns the text that a value gives, and what to call it in a message.
func readPEM(value string) (text []byte, name string, err error) {
	if IsPEM(value) {
		return []byte(value), "text", nil
	}
	text, err = readLimited(value)
	return withoutMarks(text), "file " + value, err
}

// withoutMarks gives PEM text that was saved with a byte order mark as plain UTF-8. A mark hides
// the block that follows it, and a bundle has one for each such file that went into it.
func withoutMarks(text []byte) []byte {
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text) // what is not UTF-16 is replaced
	return bytes.ReplaceAll(text, []byte("\ufeff"), nil)
}
