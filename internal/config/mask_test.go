package config_test

import (
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/config"
)

// privateKey has only the form of one.
const privateKey = "-----BEGIN PRIVATE KEY-----\nhunter2A\n-----END PRIVATE KEY-----\n"

func TestDocument_Masked(t *testing.T) {
	const whole, same = config.Kept, "the same"
	for _, c := range []struct{ key, value, want string }{
		{"password", "hunter2", whole},
		{"password", "${hunter2}", whole},
		{"password", "${hunter2:x}", whole},
		{"password", "${env:A}hunter2", whole},
		{"password", "${vault:secret/a#b}", same},
		{"tls.key", privateKey, whole},
		{"tls.key", "MIIEhunter2" + strings.Repeat("A", 100), whole},
		{"tls.key", "keys/client.pem", same},
		{"tls.key", "${file:key}", same},
		{"tls.cert", "-----BEGIN CERTIFICATE-----\n" + privateKey, whole},
		{"tls.ca", "-----BEGIN CERTIFICATE-----\n", same},
		{"url", "ase://u:hunter2@h/d", "ase://u@h/d"},
		{"url", "kafka://u:a@hunter2@a:1,[::1]:2", "kafka://u@a:1,[::1]:2"},
		{"url", "ase://u:${vault:a/b#c}@${env:H}:${env:P}/d", "ase://u@${env:H}:${env:P}/d"},
		{"url", "ase://u:hunter2${env:A}@h/d", "ase://u:${kept}@h/d"},
		{"url", "ase://u:%24%7Benv:hunter2%7D@h/d", "ase://u:${kept}@h/d"},
		{"url", "ase://u:hunter2%zz@h/d", "ase://u:${kept}@h/d"},
		{"url", "postgres://u:hunter2@h/d?pass%77ord=hunter2&sslmode=require&sslpassword=hunter2", "postgres://u:${kept}@h/d?pass%77ord=${kept}&sslmode=require&sslpassword=${kept}"},
		{"url", "postgres://u@h/d?password=${env:A}", same},
		{"url", "postgres://u@h/d?password=a&hunter2=b", whole},
		{"url", "postgres://u@h/d?a=b;password=hunter2", whole},
		{"url", "ase://u:1/hunter2@h/d", whole},
		{"url", "ase://u:1?hunter2@h/d", whole},
		{"url", "ase://u:1#hunter2@h/d", whole},
		{"url", "ase://u:hunter2", whole},
		{"url", "u:hunter2@h", whole},
		{"url", "host=h password=hunter2", whole},
		{"url", "sqlanywhere://u@h/d;PWD=hunter2", whole},
		{"url", "${env:URL}", same},
		{"url", "sqlite://C:/a@b.db", same},
	} {
		path := append([]string{"targets", "0"}, strings.Split(c.key, ".")...)
		d := config.NewDocument()
		d.Set(c.value, path...)
		masked := d.Masked()
		if c.want == same {
			c.want = c.value
		}
		if got := masked.Get(path...); got != c.want || strings.Contains(asJSON(t, masked), "hunter2") || d.Get(path...) != c.value {
			t.Errorf("%q: got %s, want %q", c.value, asJSON(t, masked), c.want)
		}
		back := draft(t, asJSON(t, masked))
		if err := back.Restore(d); err != nil {
			t.Errorf("%q: %v", c.value, err)
		}
		wantText(t, asJSON(t, back), asJSON(t, draft(t, asJSON(t, d))))
	}
}

func TestParseDocument_MovesAPassword(t *testing.T) {
	wantText(t, draft(t, "source: {url: 'ase://u:a%40b+c@h/d'}").Get("source", "password"), "a@b+c")
	wantText(t, draft(t, "source: {url: 'ase://u:a@h/d', password: b}").Get("source", "password"), "b")
}

const withSecrets = `
name: p
source: {url: "ase://u@h/d", password: hunter2}
targets:
  - {url: "postgres://u@a/d?sslmode=verify-full", password: first}
  - {name: k, url: "kafka://u@b", password: second, kafka: {sasl: scram-sha-256}, tls: {ca: "a\nb", cert: c, key: "the\nkey"}}
tables: t
`

func TestDocument_Restore(t *testing.T) {
	stored := draft(t, withSecrets)
	for edit, allowed := range map[string]bool{
		"source.charset=cp1256":             true,
		"source.tls.mode=off":               true,
		"source.password_encryption=prefer": true,
		"targets.1.name=renamed":            true,
		"targets.1.tls.mode=verify":         true,
		"targets.1.tls.ca=a\r\nb\r\n":       true,

		"source.url=ase://u@other/d":                     false,
		"source.url=ase://v@h/d":                         false,
		"source.url=${kept}":                             false,
		"source.url=ase://${kept}@h/d":                   false,
		"source.server=other":                            false,
		"source.password_encryption=off":                 false,
		"source.tls.key=${kept}":                         false,
		"targets.0.url=postgres://u@a/d?sslmode=disable": false,
		"targets.0.url=ase://u@h/d":                      false,
		"targets.0.tls.mode=off":                         false,
		"targets.1.tls.mode=insecure":                    false,
		"targets.1.tls.ca=mine":                          false,
		"targets.1.tls.ca=${kept}":                       false,
		"targets.1.tls.server_name=mine":                 false,
		"targets.1.kafka.sasl=plain":                     false,
		"targets.2.password=${kept}":                     false,
	} {
		key, value, _ := strings.Cut(edit, "=")
		d := stored.Masked()
		d.Set(value, strings.Split(key, ".")...)
		before := asJSON(t, d)
		err := d.Restore(stored)
		if got := asJSON(t, d); allowed != (err == nil) || allowed && strings.Contains(got, config.Kept) || !allowed && got != before {
			t.Errorf("%q: got %v, and %s", edit, err, got)
		}
	}
	wantRefusal(t, stored.Masked().Restore(nil), "source.password: no secret is stored")
}

func TestDocument_Restore_FollowsATarget(t *testing.T) {
	stored := draft(t, withSecrets)
	d := stored.Masked()
	d.Delete("targets", "0")
	d.Set("postgres://u@a/d?sslmode=verify-full", "target", "url")
	d.Set(config.Kept, "target", "password")
	if err := d.Restore(stored); err != nil {
		t.Fatal(err)
	}
	wantText(t, d.Get("target", "password")+" "+d.Get("targets", "0", "password")+" "+d.Get("targets", "0", "tls", "key"), "first second the\nkey")

	// Two URLs that are masked alike are not thereby the same.
	stored = draft(t, "source: {url: 'ase://u:a/b@h/d', password: hunter2}")
	wantRefusal(t, draft(t, "source: {url: 'ase://u:a/b@other/d', password: '${kept}'}").Restore(stored), "enter the secret again")
}

func TestParse_RefusesKept(t *testing.T) {
	for old, kept := range map[string]string{"007": "${kept}", "app@": "app:${kept}@", "ca: ca.pem": "cert: c, key: '${kept}'"} {
		_, err := config.Parse([]byte(strings.Replace(sample, old, kept, 1)), "/")
		wantRefusal(t, err, "does not export")
	}
}
