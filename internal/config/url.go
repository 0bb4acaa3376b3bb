package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// EndpointKind is the product that an Endpoint reaches.
type EndpointKind uint8

// The kinds of endpoint.
const (
	ASE EndpointKind = iota
	Anywhere
)

var endpointKinds = [...]struct{ product, scheme, port string }{
	ASE:      {"ASE", "ase", "5000"},
	Anywhere: {"SQL Anywhere", "sqlanywhere", "2638"},
}

// String is the product's name.
func (k EndpointKind) String() string { return endpointKinds[k].product }

// form is a URL to show as an example.
func (k EndpointKind) form() string {
	return endpointKinds[k].scheme + "://user@host:" + endpointKinds[k].port + "/database"
}

// Endpoint is the URL of an ASE or SQL Anywhere database taken apart.
type Endpoint struct {
	Kind       EndpointKind
	Host, Port string
	Database   string
	User       string
	Password   Secret
}

// Addr is the host and port to dial.
func (e Endpoint) Addr() string { return net.JoinHostPort(e.Host, e.Port) }

// String is the URL without its password.
func (e Endpoint) String() string {
	u := url.URL{Scheme: endpointKinds[e.Kind].scheme, User: url.User(e.User), Host: e.Addr(), Path: "/" + e.Database}
	return u.String()
}

// ParseEndpoint reads an ase:// or sqlanywhere:// URL. Its errors quote no part
// of it, since a malformed URL can have its password anywhere.
func ParseEndpoint(raw Secret) (Endpoint, error) {
	kind, keys := ASE, "charset and tls as keys of source"
	if strings.HasPrefix(strings.ToLower(raw.Reveal()), endpointKinds[Anywhere].scheme+":") {
		kind, keys = Anywhere, "server and tls as keys beside url"
	}
	u, err := url.Parse(raw.Reveal())
	switch {
	case err != nil, strings.Contains(u.Path+u.RawQuery+u.Fragment, "@"):
		return Endpoint{}, errors.New("not a URL of the form " + kind.form() + "; a password in it must be percent-encoded")
	case u.Scheme != endpointKinds[kind].scheme:
		return Endpoint{}, errors.New("must start with ase:// or sqlanywhere://, as in " + kind.form())
	case u.RawQuery != "" || u.Fragment != "":
		return Endpoint{}, errors.New("takes no parameters; set " + keys)
	}
	e := Endpoint{Kind: kind, Host: u.Hostname(), Port: u.Port(), Database: strings.Trim(u.Path, "/"), User: u.User.Username()}
	password, _ := u.User.Password()
	e.Password = Secret(password)
	if e.Port == "" {
		e.Port = endpointKinds[kind].port
	}
	for _, part := range [][2]string{{"user", e.User}, {"host", e.Host}, {"database", e.Database}} {
		if part[1] == "" {
			return Endpoint{}, fmt.Errorf("names no %s; write it as %s", part[0], kind.form())
		}
	}
	if n, err := strconv.ParseUint(e.Port, 10, 16); err != nil || n == 0 {
		return Endpoint{}, errors.New("the port must be from 1 to 65535")
	}
	return e, nil
}

// parseURL sets Kind, and Path or Endpoint. PostgreSQL's URL is left to its driver.
func (t *Target) parseURL(in scope) error {
	scheme, rest, _ := strings.Cut(t.URL.Reveal(), ":")
	switch kind := TargetKind(strings.ToLower(scheme)); kind {
	case Postgres, "postgresql":
		if !strings.HasPrefix(rest, "//") {
			return errors.New("write it as postgres://user@host/database")
		}
		t.Kind, t.URL = Postgres, Secret("postgres:"+rest)
	case SQLAnywhere:
		endpoint, err := ParseEndpoint(t.URL)
		t.Kind, t.Endpoint = kind, endpoint
		return err
	case Kafka:
		t.Kind = kind
		return t.parseKafkaURL(rest)
	case SQLite, JSONL:
		t.Kind, t.Path = kind, strings.TrimPrefix(rest, "//")
		if t.Path == "" || kind == SQLite && t.Path == "-" {
			return fmt.Errorf("names no file; write it as %s:FILE", kind)
		}
		if t.Path != "-" {
			t.Path = in.absolute(t.Path)
		}
	default:
		return errors.New("must be postgres://user@host/database, sqlanywhere://user@host/database, kafka://host:9092, sqlite:FILE, jsonl:FILE or jsonl:-")
	}
	return nil
}
