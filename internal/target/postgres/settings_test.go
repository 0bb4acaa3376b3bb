//go:build unix

package postgres_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pgtest"
	"github.com/syphon-cdc/syphon/internal/target/postgres"
)

// selfSigned returns a certificate for 127.0.0.1 that is its own issuer, and its key.
func selfSigned(t *testing.T, name string) (cert, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = name
	encode := func(kind string) func([]byte, error) string {
		return func(der []byte, err error) string {
			if err != nil {
				t.Fatal(err)
			}
			return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
		}
	}
	return encode("CERTIFICATE")(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)), encode("PRIVATE KEY")(x509.MarshalPKCS8PrivateKey(private))
}

// session describes what the server sees of a connection, or why there was none.
func session(t *testing.T, options postgres.Options) string {
	target, err := postgres.Open(t.Context(), options)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = target.Close() }()
	return fmt.Sprint(target.Exec(t.Context(), `do $$ begin raise '%', (select format('%s in %s, tls=%s client=%s mem=%s',
		user, current_database(), ssl, client_dn, current_setting('work_mem')) from pg_stat_ssl where pid = pg_backend_pid()); end $$`))
}

func TestSettings(t *testing.T) {
	server := pgtest.NewServer(t, pgtest.Options{})
	plain := server.URL("postgres")
	serverCert, serverKey := selfSigned(t, "server")
	clientCert, clientKey := selfSigned(t, "client")
	want := func(t *testing.T, options postgres.Options, text string) {
		t.Helper()
		if got := session(t, options); !strings.Contains(got, text) {
			t.Errorf("%s, %s: got %s, want %q", options.URL, options.TLS.Mode, got, text)
		}
	}
	want(t, postgres.Options{URL: plain, TLS: config.TLS{Mode: config.TLSInsecure}}, "refused TLS")

	// The server writes the files, since it must own its key.
	db := connect(t, plain)
	for _, sql := range []string{
		"copy (select unnest(string_to_array('" + serverCert + serverKey + "', chr(10)))) to program 'umask 077; cat > server.pem'",
		"copy (select unnest(string_to_array('" + clientCert + "', chr(10)))) to program 'cat > clients.pem'",
		"alter system set ssl_cert_file = 'server.pem'", "alter system set ssl_key_file = 'server.pem'",
		"alter system set ssl_ca_file = 'clients.pem'", "alter system set ssl = on", "create role app login password 'hunter2'",
	} {
		if _, err := db.query(sql); err != nil {
			t.Fatal(err)
		}
	}
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}

	t.Run("TLS", func(t *testing.T) {
		for settings, text := range map[config.TLS]string{
			{}:                                       "tls=f",
			{Mode: config.TLSInsecure}:               "tls=t client= ",
			{Mode: config.TLSVerify, CA: serverCert}: "tls=t client= ",
			{Mode: config.TLSVerify, CA: serverCert, Cert: clientCert, KeyPEM: config.Secret(clientKey)}: "client=/CN=client",
			{Mode: config.TLSVerify, CA: serverCert, ServerName: "other.test"}:                           "other.test",
			{Mode: config.TLSVerify, CA: clientCert}:                                                     "unknown authority",
			{Mode: config.TLSVerify}:                                                                     "failed to verify",
		} {
			want(t, postgres.Options{URL: plain, TLS: settings}, text)
		}
		want(t, postgres.Options{URL: plain + "&sslmode=verify-full&sslrootcert=absent", TLS: config.TLS{Mode: config.TLSOff}}, "tls=f")
		// Each host of several is held to the same.
		u, _ := url.Parse(plain)
		want(t, postgres.Options{URL: "postgres://postgres@" + u.Host + "," + u.Host, TLS: config.TLS{Mode: config.TLSVerify, CA: clientCert}}, "unknown authority")
	})

	t.Run("Confined", func(t *testing.T) {
		u, _ := url.Parse(plain)
		home := t.TempDir()
		t.Setenv("HOME", home)
		write := func(name, text string) {
			path := filepath.Join(home, name)
			_ = os.Mkdir(filepath.Dir(path), 0o700) // it may be there
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		differ := func(address, free, confined string) {
			t.Helper()
			want(t, postgres.Options{URL: address}, free)
			want(t, postgres.Options{URL: address, Confined: true}, confined)
		}
		admin, app := "postgres://postgres@"+u.Host, "postgres://app@"+u.Host+"/postgres"
		const signedIn, refused = "app in postgres", "password authentication failed"

		write(".pgpass", "*:*:*:*:hunter2")
		differ(app, signedIn, refused)
		write(".pgpass", "")
		t.Setenv("PGPASSWORD", "hunter2")
		differ(app, signedIn, refused)
		t.Setenv("PGPASSWORD", "")
		differ(app+"?password=hunter2&options=-c%20work_mem%3D7MB", "mem=7MB", "mem=7MB")
		differ(strings.Replace(app, "@", ":hunter2@", 1), signedIn, signedIn)

		t.Setenv("PGOPTIONS", "-c work_mem=9MB")
		t.Setenv("PGDATABASE", "template1")
		t.Setenv("PGSSLMODE", "disable")
		differ(admin, "in template1, tls=f client= mem=9MB", "in postgres, tls=t client= mem=4MB")
		t.Setenv("PGSSLMODE", "")
		write(".postgresql/postgresql.crt", clientCert)
		write(".postgresql/postgresql.key", clientKey)
		differ(admin, "client=/CN=client", "client= ")
		write(".pg_service.conf", "[s]\npassword=hunter2\nwork_mem=8MB")
		t.Setenv("PGSERVICE", "s")
		differ(app, "mem=8MB", refused)
		differ(admin, "mem=8MB", "mem=4MB")

		// These are only parsed.
		t.Setenv("PGHOST", "127.0.0.1")
		t.Setenv("PGPORT", u.Port())
		t.Setenv("PGUSER", "app")
		for address, want := range map[string]string{
			"postgres://u@127.0.0.1": "postgres://127.0.0.1:5432/u", "postgres://u@[::1]/d": "postgres://[::1]:5432/d", "postgres://u@[::1]:7/d": "postgres://[::1]:7/d",
			"postgres://u@/d": "postgres:", "postgres://127.0.0.1/d": "postgres:", "postgres://u@127.0.0.1," + url.PathEscape(home) + "/d": "postgres:",
		} {
			if got := (postgres.Options{URL: address, Confined: true}).Address(); got != want {
				t.Errorf("%s is at %s, want %s", address, got, want)
			}
		}
	})
}
