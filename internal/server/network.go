package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/config"
)

// Network says how a server is reached.
type Network struct {
	// Listen is HOST:PORT.
	Listen string
	// URL is the address that people use. By default it is made from Listen.
	URL             string
	TLSCert, TLSKey string
	// Insecure allows plain HTTP beyond loopback.
	Insecure bool
}

func (n *Network) secure() bool { return strings.HasPrefix(n.URL, "https:") }

// listen also fills in URL.
func (n *Network) listen(ctx context.Context) (net.Listener, error) {
	if (n.TLSCert == "") != (n.TLSKey == "") {
		return nil, config.Errorf(0, "TLS needs both --tls-cert and --tls-key")
	}
	if n.URL != "" {
		u, err := url.Parse(n.URL)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
			return nil, config.Errorf(0, "--url must be an address with no path, such as https://syphon.example.com")
		}
		n.URL = u.Scheme + "://" + strings.ToLower(u.Host)
	}
	address, err := net.ResolveTCPAddr("tcp", n.Listen)
	if err != nil {
		return nil, config.Errorf(0, "--listen: %v", err)
	}
	if !address.IP.IsLoopback() && n.TLSCert == "" && !n.Insecure {
		return nil, config.Errorf(0, "on %s, passwords would cross the network in the clear; give --tls-cert and --tls-key, or --insecure-http behind a proxy that has TLS", n.Listen)
	}
	certificate := &certificate{cert: n.TLSCert, key: n.TLSKey}
	if n.TLSCert != "" {
		if _, err := certificate.get(nil); err != nil {
			return nil, config.Errorf(0, "--tls-cert and --tls-key must be a certificate and its key, as PEM: %v", err)
		}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address.String())
	if err != nil {
		return nil, fmt.Errorf("%w; give --listen a free port of this host", err)
	}
	scheme, port := "http", strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	if n.TLSCert != "" {
		scheme, listener = "https", tls.NewListener(listener, &tls.Config{GetCertificate: certificate.get, MinVersion: tls.VersionTLS12})
	}
	if host, _, _ := net.SplitHostPort(n.Listen); n.URL == "" {
		if address.IP == nil || address.IP.IsUnspecified() {
			if host, err = os.Hostname(); err != nil {
				host = "localhost"
			}
		}
		n.URL = scheme + "://" + net.JoinHostPort(host, port)
	}
	return listener, nil
}

// certificate reads its files again when they change, so that a renewal needs no restart.
type certificate struct {
	cert, key string

	mu       sync.Mutex
	loaded   *tls.Certificate
	modified time.Time
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	info, err := os.Stat(c.cert)
	if err == nil && (c.loaded == nil || !info.ModTime().Equal(c.modified)) {
		var pair tls.Certificate
		if pair, err = tls.LoadX509KeyPair(c.cert, c.key); err == nil {
			c.loaded, c.modified = &pair, info.ModTime()
		}
	}
	if c.loaded != nil {
		return c.loaded, nil // also while a renewal has replaced only one of the files
	}
	return nil, err
}
