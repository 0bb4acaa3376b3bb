package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// Endpoint is a source's URL taken apart.
type Endpoint struct {
	Host, Port string
	Database   string
	User       string
	Password   Secret
}

// Addr is the host and port to dial.
func (e Endpoint) Addr() string { return net.JoinHostPort(e.Host, e.Port) }

// String is the URL without its password.
func (e Endpoint) String() string {
	u := url.URL{Scheme: "ase", User: url.User(e.User), Host: e.Addr(), Path: "/" + e.Database}
	return u.String()
}

const sourceForm = "ase://user@host:5000/database"

// ParseEndpoint reads a source's URL. Its errors quote no part of it, since a
// malformed URL can have its password anywhere.
func ParseEndpoint(raw Secret) (Endpoint, error) {
	u, err := url.Parse(raw.Reveal())
	switch {
	case err != nil, strings.Contains(u.Path+u.RawQuery+u.Fragment, "@"):
		return Endpoint{}, errors.New("not a URL of the form " + sourceForm + "; a password in it must be percent-encoded")
	case u.Scheme == "sqlanywhere":
		return Endpoint{}, errors.New("this version reads only SAP ASE, as " + sourceForm)
	case u.Scheme != "ase":
		return Endpoint{}, errors.New("must start with ase://, as in " + sourceForm)
	case u.RawQuery != "" || u.Fragment != "":
		return Endpoint{}, errors.New("takes no parameters; set charset and tls as keys of source")
	}
	e := Endpoint{Host: u.Hostname(), Port: u.Port(), Database: strings.Trim(u.Path, "/"), User: u.User.Username()}
	password, _ := u.User.Password()
	e.Password = Secret(password)
	if e.Port == "" {
		e.Port = "5000"
	}
	for _, part := range [][2]string{{"user", e.User}, {"host", e.Host}, {"database", e.Database}} {
		if part[1] == "" {
			return Endpoint{}, fmt.Errorf("names no %s; write it as %s", part[0], sourceForm)
		}
	}
	if n, err := strconv.ParseUint(e.Port, 10, 16); err != nil || n == 0 {
		return Endpoint{}, errors.New("the port must be from 1 to 65535")
	}
	return e, nil
}

// parseURL sets Kind and Path. PostgreSQL's URL is left to its driver.
func (t *Target) parseURL(dir string) error {
	scheme, rest, _ := strings.Cut(t.URL.Reveal(), ":")
	switch kind := TargetKind(strings.ToLower(scheme)); kind {
	case Postgres, "postgresql":
		if !strings.HasPrefix(rest, "//") {
			return errors.New("write it as postgres://user@host/database")
		}
		t.Kind, t.URL = Postgres, Secret("postgres:"+rest)
	case SQLite, JSONL:
		t.Kind, t.Path = kind, strings.TrimPrefix(rest, "//")
		if t.Path == "" || kind == SQLite && t.Path == "-" {
			return fmt.Errorf("names no file; write it as %s:FILE", kind)
		}
		if t.Path != "-" {
			t.Path = absolute(t.Path, dir)
		}
	default:
		return errors.New("must be postgres://user@host/database, sqlite:FILE, jsonl:FILE or jsonl:-")
	}
	return nil
}
