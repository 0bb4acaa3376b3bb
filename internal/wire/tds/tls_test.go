package tds

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/config"
)

// selfSigned writes a certificate that is its own CA, and its key.
func selfSigned(t *testing.T, name string, addresses ...net.IP) (certFile, keyFile string) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	cert := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: addresses,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	write := func(kind string, der []byte) string {
		file := filepath.Join(t.TempDir(), name+".pem")
		check(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return file
	}
	return write("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, cert, cert, key.Public(), key))),
		write("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key)))
}

func TestTLS(t *testing.T) {
	ca, key := selfSigned(t, "server", net.IPv4(127, 0, 0, 1))
	named, namedKey := selfSigned(t, "ASE1")
	twin, _ := selfSigned(t, "ASE1")
	commonName := &tls.Config{Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(named, namedKey))}}
	clientCert, clientKey := selfSigned(t, "client")
	open := &tls.Config{Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(ca, key))}}
	mutual := open.Clone()
	mutual.ClientAuth = tls.RequireAndVerifyClientCert
	mutual.ClientCAs = must(config.TLS{Mode: config.TLSVerify, CA: clientCert}.Load()).RootCAs

	for _, tc := range []struct {
		name      string
		server    *tls.Config
		client    *config.TLS
		wantError string
	}{
		{"given CA", open, &config.TLS{Mode: config.TLSVerify, CA: ca}, ""},
		{"insecure", open, &config.TLS{Mode: config.TLSInsecure}, ""},
		{"client certificate", mutual, &config.TLS{Mode: config.TLSVerify, CA: ca, Cert: clientCert, Key: clientKey}, ""},
		{"wrong host", open, &config.TLS{Mode: config.TLSVerify, CA: ca, ServerName: "ase.example"}, "ase.example"},
		{"common name", commonName, &config.TLS{Mode: config.TLSVerify, CA: named, ServerName: "ase1"}, ""},
		{"wrong common name", commonName, &config.TLS{Mode: config.TLSVerify, CA: named}, `its common name is "ASE1", not "127.0.0.1"`},
		{"common name from another CA", commonName, &config.TLS{Mode: config.TLSVerify, CA: twin, ServerName: "ASE1"}, "unknown authority"},
		{"common name beside other names", open, &config.TLS{Mode: config.TLSVerify, CA: ca, ServerName: "server"}, "wanted to match server"},
		{"another CA", open, &config.TLS{Mode: config.TLSVerify, CA: clientCert}, "unknown authority"},
		{"system roots", open, &config.TLS{Mode: config.TLSVerify}, "failed to verify certificate"},
		{"no client certificate", mutual, &config.TLS{Mode: config.TLSVerify, CA: ca}, "certificate"},
		{"plain server", nil, &config.TLS{Mode: config.TLSVerify, CA: ca}, "check that the server uses TLS"},
		{"plain client", open, nil, "whether it needs TLS"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			cfg := (&testServer{tls: tc.server, scripts: map[string]script{"wait": func(ctx context.Context, sc *ServerConn) Done {
				cancel()
				return block(ctx, sc)
			}}}).start(t)
			if tc.client != nil {
				cfg.TLS = must(tc.client.Load())
			}
			if tc.wantError != "" {
				_, err := Connect(ctx, cfg)
				wantErrorText(t, err, tc.wantError)
				return
			}
			c := mustConnect(t, cfg)
			if err := c.Exec(ctx, "wait"); !errors.Is(err, context.Canceled) {
				t.Fatalf("error = %v", err)
			}
			wantUsable(t, c)
		})
	}
}
