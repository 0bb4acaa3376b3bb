package postgres

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/syphon-cdc/syphon/internal/config"
)

// parse reads the URL as libpq would, but for what TLS and Confined override.
func (o Options) parse() (*pgxpool.Config, error) {
	// No part of a malformed URL is shown: any of it could be the password.
	const form = "postgres://user@host:5432/database"
	scheme, rest, _ := strings.Cut(o.URL, "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return nil, errors.New("the PostgreSQL URL must have the form " + form)
	}
	if at := strings.LastIndexByte(rest, '@'); at >= 0 && strings.ContainsAny(rest[:at], "@/?#") {
		return nil, errors.New("the PostgreSQL URL is ambiguous; give the password in `password`, and write @ / ? # in names as %40 %2F %3F %23")
	}
	// Of a parameter that is given twice, the last counts.
	place, query, _ := strings.Cut(rest, "?")
	own := strings.FieldsFunc(query, func(r rune) bool { return r == '&' })
	parameters := own
	if o.Confined {
		parameters = slices.Concat(isolating(place), own)
	}
	if mode := o.TLS.Mode; mode == config.TLSOff {
		parameters = slices.Concat(parameters, noCertificates, []string{"sslmode=disable"})
	} else if mode != "" {
		parameters = slices.Concat(parameters, noCertificates, []string{"sslmode=require"})
	}
	parsed, err := pgxpool.ParseConfig(scheme + "://" + place + "?" + strings.Join(parameters, "&"))
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("the PostgreSQL URL names a file that cannot be read: %w", file)
	}
	if err != nil {
		return nil, errors.New("the PostgreSQL URL is not valid; check its port, parameters and % escapes against the form " + form + "?sslmode=verify-full")
	}
	if o.Confined {
		return parsed, confine(&parsed.ConnConfig.Config, own)
	}
	return parsed, nil
}

var noCertificates = []string{"sslrootcert=", "sslcert=", "sslkey=", "sslpassword=", "sslcertmode=allow"}

// isolating returns a parameter for each setting that the driver would otherwise take from PG*
// variables or the home folder. place is the URL between its scheme and its parameters.
func isolating(place string) []string {
	parameters := append([]string{
		"passfile=", "sslmode=", "sslsni=", "sslnegotiation=", "channel_binding=", "require_auth=", "krbsrvname=", "krbspn=",
		"min_protocol_version=", "max_protocol_version=", "target_session_attrs=any", fmt.Sprint("connect_timeout=", connectTimeout.Seconds()),
	}, noCertificates...)
	authority, database, _ := strings.Cut(place, "/")
	login, hosts, ok := strings.Cut(authority, "@")
	if !ok {
		login, hosts = "", authority
	}
	user, password, _ := strings.Cut(login, ":")
	host, port, _ := strings.Cut(hosts[strings.LastIndexByte(hosts, ']')+1:], ":")
	for name, given := range map[string]bool{
		"user": user != "", "password": password != "", "dbname": database != "",
		"host": host != "" || strings.Contains(hosts, "]"), "port": port != "" || strings.Contains(hosts, ","),
	} {
		if !given {
			parameters = append(parameters, name+"="+map[string]string{"user": noUser}[name])
		}
	}
	return parameters
}

// noUser stands for a missing user, since the driver takes this process's for an empty one.
const noUser = "?"

// confine checks the driver's own reading of the URL, and drops the settings for the session
// that are not among its parameters.
func confine(c *pgconn.Config, parameters []string) error {
	maps.DeleteFunc(c.RuntimeParams, func(name, _ string) bool {
		return !slices.ContainsFunc(parameters, func(p string) bool { return strings.HasPrefix(p, name+"=") })
	})
	for _, host := range append([]*pgconn.FallbackConfig{{Host: c.Host}}, c.Fallbacks...) {
		if network, _ := pgconn.NetworkAddress(host.Host, 0); network != "tcp" || c.User == noUser || c.User == "" {
			return errors.New("on a server, a PostgreSQL URL must name its user and its host, and not a Unix socket; write it as postgres://user@host/database")
		}
	}
	return nil
}

// secure puts the settings of target.tls in place of the driver's for each host that has TLS.
func secure(c *pgconn.Config, settings config.TLS) error {
	loaded, err := settings.Load()
	if err != nil {
		return fmt.Errorf("target.tls: %w", err)
	}
	if loaded == nil {
		return nil
	}
	replace := func(host string, driver **tls.Config) {
		if *driver != nil {
			own := loaded.Clone()
			own.ServerName, own.NextProtos = cmp.Or(own.ServerName, host), (*driver).NextProtos
			*driver = own
		}
	}
	replace(c.Host, &c.TLSConfig)
	for _, fallback := range c.Fallbacks {
		replace(fallback.Host, &fallback.TLSConfig)
	}
	return nil
}
