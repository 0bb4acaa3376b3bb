package config_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/syphon-cdc/syphon/internal/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newCertificate(t *testing.T) (cert, key string) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	template := &x509.Certificate{DNSNames: []string{"db.test"}}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}

func TestTLS_Load(t *testing.T) {
	cert, key := newCertificate(t)
	_, otherKey := newCertificate(t)
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "cert"), []byte(cert), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "key"), []byte(key), 0o600))
	t.Setenv("SYPHON_TEST_KEY", key)
	secret := strings.Split(key, "\n")[1]
	for _, c := range []struct{ ca, cert, key, want string }{
		{"cert", "cert", "key", ""},
		{cert, cert, key, ""},
		{cert + key, key + cert, cert + key, ""},
		{strings.ReplaceAll(cert, "\n", "\r\n  "), "${file:cert}", "${env:SYPHON_TEST_KEY}", ""},
		{"absent", "", "", "read the CA file"},
		{"key", "", "", "holds no PEM certificate"},
		{key, "", "", "source.tls.ca holds no certificate"},
		{"", "cert", "cert", "load the client certificate"},
		{"", cert, otherKey, "does not match"},
		{"", cert, secret, "source.tls.key holds no private key"},
		{"", cert, strings.ReplaceAll(key, "\n", " "), "with its line breaks"},
		{"", cert, strings.ReplaceAll(key, "PRIVATE", "ENCRYPTED PRIVATE"), "without a passphrase"},
	} {
		d := draft(t, sample)
		d.Set(c.ca, "source", "tls", "ca")
		d.Set(c.cert, "source", "tls", "cert")
		d.Set(c.key, "source", "tls", "key")
		p, err := config.Parse(d.YAML(), dir)
		if err == nil {
			loaded, loadErr := p.Source.TLS.Load()
			if err = loadErr; err == nil && (loaded.RootCAs == nil || len(loaded.Certificates) != 1 || loaded.InsecureSkipVerify) {
				t.Errorf("%+v: got %+v", c, loaded)
			}
		}
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
		data, _ := json.Marshal(p)
		if shown := fmt.Sprintf("%v %+v %#v %s %s", err, p, p, data, d.Masked().YAML()); strings.Contains(shown, secret) {
			t.Errorf("%+v: the key is shown", c)
		}
	}
}

func TestTLS_ByteOrderMarks(t *testing.T) {
	cert, key := newCertificate(t)
	other, _ := newCertificate(t)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cert + other + key)
	must(t, err)
	for name, text := range map[string]string{"UTF-8": "\ufeff" + cert + "\ufeff" + other + "\ufeff" + key, "UTF-16": wide} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, "all"), []byte(text), 0o600))
		for _, keys := range []string{
			"ca: all, cert: all, key: all",
			"ca: '${file:all}', cert: '${file:all}', key: '${file:all}'",
			"trust_store: {path: all}, key_store: {path: all}",
		} {
			p, err := config.Parse([]byte(withSource("tls: {"+keys+"}", "")), dir)
			must(t, err)
			if got, err := p.Source.TLS.Authorities(); err != nil || got != cert+other {
				t.Errorf("%s, %s: got %q and %v, want both certificates", name, keys, got, err)
			}
			if _, err := p.Source.TLS.Load(); err != nil {
				t.Errorf("%s, %s: %v", name, keys, err)
			}
		}
	}
}
