package vault

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	defaultTimeout = 10 * time.Second
	maxReply       = 4 << 20
	maxRedirects   = 3
)

// ErrUnavailable is in the error when Vault gave no answer, or said to come back later.
var ErrUnavailable = errors.New("is out of reach")

// client is for one Read.
type client struct {
	address   *url.URL
	namespace string
	token     string
	timeout   time.Duration
	http      *http.Client
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

func fromEnvironment() (*client, error) {
	const example = "such as https://vault.example.com:8200"
	if variable("VAULT_ADDR") == "" {
		return nil, errors.New("VAULT_ADDR is not set; set it to Vault's address, " + example)
	}
	address, err := url.Parse(strings.TrimRight(variable("VAULT_ADDR"), "/"))
	if err != nil || address.Scheme != "https" && address.Scheme != "http" || address.Hostname() == "" || address.User != nil || address.RawQuery+address.Fragment != "" {
		return nil, errors.New("VAULT_ADDR must be an address " + example)
	}
	c := &client{address: address, namespace: variable("VAULT_NAMESPACE"), timeout: defaultTimeout}
	if text := variable("VAULT_CLIENT_TIMEOUT"); text != "" {
		if _, err := strconv.Atoi(text); err == nil {
			text += "s"
		}
		if c.timeout, err = time.ParseDuration(text); err != nil || c.timeout <= 0 {
			return nil, errors.New("VAULT_CLIENT_TIMEOUT must be a duration, such as 30s")
		}
	}
	secure := &tls.Config{ServerName: variable("VAULT_TLS_SERVER_NAME"), MinVersion: tls.VersionTLS12}
	if path := variable("VAULT_CACERT"); path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("VAULT_CACERT: %w", err)
		}
		if secure.RootCAs = x509.NewCertPool(); !secure.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("VAULT_CACERT: %s holds no PEM certificate", path)
		}
	}
	c.http = &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure},
		CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
			if next.URL.Scheme != address.Scheme || next.URL.Host != address.Host || len(earlier) > maxRedirects {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
	return c, nil
}

// status is a refusal that the caller can word better.
type status int

func (s status) Error() string {
	return fmt.Sprintf("Vault answers %d %s; check VAULT_ADDR and VAULT_NAMESPACE", int(s), http.StatusText(int(s)))
}

// call posts the body, or gets if there is none, and decodes the reply.
func (c *client) call(ctx context.Context, path string, body []byte, reply any) error {
	method, address := http.MethodGet, *c.address
	if address.Path += "/v1/" + path; body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	// Vault Agent's listener may demand the first.
	for name, value := range map[string]string{"X-Vault-Request": "true", "X-Vault-Token": c.token, "X-Vault-Namespace": c.namespace} {
		if value != "" {
			request.Header.Set(name, value)
		}
	}
	response, err := c.http.Do(request)
	if err != nil {
		return c.failed(err)
	}
	defer func() { _ = response.Body.Close() }() // it was only read
	switch code := response.StatusCode; {
	case code >= 500, code == http.StatusTooManyRequests, code == http.StatusPreconditionFailed:
		return c.unavailable(fmt.Sprintf("it answers %d %s", code, http.StatusText(code)))
	case code/100 == 3:
		return fmt.Errorf("the Vault at %s redirects elsewhere, where Syphon does not send its token; set VAULT_ADDR to the active node or to a load balancer", c.address)
	case code != http.StatusOK:
		return status(code)
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if err != nil {
		return c.failed(err)
	}
	if json.Unmarshal(data, reply) != nil {
		return fmt.Errorf("the reply from %s is not Vault's, or is over 4 MiB; check VAULT_ADDR", c.address)
	}
	return nil
}

func (c *client) failed(err error) error {
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the certificate of the Vault at %s is not trusted (%w); name its issuer's file in VAULT_CACERT", c.address, e.Err)
	}
	network, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("the Vault at %s does not speak TLS; correct VAULT_ADDR", c.address)
	case errors.Is(err, context.DeadlineExceeded):
		return c.unavailable("no answer in " + c.timeout.String())
	case network != nil:
		return c.unavailable(cmp.Or(network.Err, err).Error())
	default:
		return c.unavailable("the connection broke")
	}
}

func (c *client) unavailable(cause string) error {
	return fmt.Errorf("the Vault at %s %w (%s); check that it is running and unsealed", c.address, ErrUnavailable, cause)
}
