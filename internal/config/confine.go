package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/syphon-cdc/syphon/internal/vault"
)

// Limits are what a server lets a document reach on its host. The zero value allows nothing.
type Limits struct {
	// Env has names of variables, or prefixes that end in *. No prefix matches Vault's own
	// variables, whose token would get around Vault below.
	Env []string
	// Read and Write are folders. Write implies read.
	Read, Write []string
	// Deny has files and folders that stay out of reach even inside those. The longest match
	// wins, so an allowed folder may lie inside a denied one.
	Deny []string
	// Clients are folders of SQL Anywhere's client, or of bcp. A document that names none needs none.
	Clients []string
	// Vault has paths, each of which allows itself and all below it.
	Vault []string
}

// ParseConfined is Parse for a document whose author is not trusted with the host. Its errors do
// not tell whether what is forbidden exists. Nil limits allow nothing.
//
// Paths are checked as they stand now and returned with their links followed, so parse again
// for each use.
func ParseConfined(data []byte, dir string, limits *Limits) (*Pipeline, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	return parseIn(data, scope{dir: dir, limits: cmp.Or(limits, &Limits{})})
}

// Protect keeps documents from the secrets that a setting of the server's own refers to. It
// denies their files, and fails if the limits allow one of the others.
func (l *Limits) Protect(setting string) error {
	const refusal = "--allow-%s would let documents read %s, which is a secret of the server's own; allow less, or keep it elsewhere"
	for _, m := range reference.FindAllStringSubmatch(setting, -1) {
		switch kind, name := strings.ToLower(m[1]), strings.TrimSpace(m[2]); kind {
		case "file":
			l.Deny = append(l.Deny, name)
		case "env":
			if l.checkEnv(name) == nil {
				return Errorf(0, refusal, kind, name)
			}
		case "vault":
			if secret, err := vault.ParseReference(name); err == nil && l.checkVault(secret.Path) == nil {
				return Errorf(0, refusal, kind, secret.Path)
			}
		}
	}
	return nil
}

func (l *Limits) checkEnv(name string) error {
	if l == nil || slices.ContainsFunc(l.Env, func(allowed string) bool {
		prefix, open := strings.CutSuffix(allowed, "*")
		return name == allowed || open && strings.HasPrefix(name, prefix) && !strings.HasPrefix(strings.ToUpper(name), "VAULT_")
	}) {
		return nil
	}
	return fmt.Errorf("this server does not let a pipeline read the variable %s; start it with --allow-env %[1]s", name)
}

// checkVault takes a path that has no empty part, and none of dots.
func (l *Limits) checkVault(path string) error {
	if l == nil || slices.ContainsFunc(l.Vault, func(allowed string) bool {
		prefix := strings.Trim(strings.TrimSuffix(allowed, "*"), "/")
		return prefix != "" && strings.HasPrefix(path+"/", prefix+"/")
	}) {
		return nil
	}
	return fmt.Errorf("this server does not let a pipeline read %s from Vault; start it with --allow-vault and that path, or one above it", path)
}

// confine checks every path of a finished document, and replaces it with the one that was checked.
func (p *Pipeline) confine(in scope, lines map[string]int) error {
	l := in.limits
	if p.Confined = l != nil; !p.Confined {
		return nil
	}
	s := &p.Source
	err := cmp.Or(
		p.confineAnywhere(lines),
		l.admitTLS("source", &s.TLS, lines),
		l.admitKey("source.client", &s.Client, runClient, lines),
		l.admitKey("source.bcp.dir", &s.BCP.Dir, runClient, lines),
		l.admitKey("source.spool.dir", &s.Spool.Dir, writeFolder, lines))
	if err != nil || len(p.Targets) == 0 {
		return cmp.Or(err, l.admitTarget(&p.Target, lines))
	}
	for i := range p.Targets {
		if err := l.admitTarget(&p.Targets[i], p.Targets[i].lines); err != nil {
			return err
		}
	}
	p.Target = p.Targets[0]
	return nil
}

func (l *Limits) admitTarget(t *Target, lines map[string]int) error {
	if t.Path == "-" {
		return Errorf(lines["target.url"], "target.url: jsonl:- would write to the server's own output; name a file in a folder given to --allow-write")
	}
	if t.Kind == Postgres {
		if err := checkPostgresURL(t.URL.Reveal()); err != nil {
			return keyError("target.url", lines, err)
		}
	}
	return cmp.Or(
		l.admitKey("target.url", &t.Path, writeFile, lines),
		l.admitTLS("target", &t.TLS, lines),
		l.admitKey("target.client", &t.Client, runClient, lines))
}

func (l *Limits) admitTLS(side string, t *TLS, lines map[string]int) error {
	admit := func(key string, value *string, inline bool) error {
		if inline {
			return nil
		}
		return l.admitKey(side+".tls."+key, value, readFile, lines)
	}
	return cmp.Or(admit("ca", &t.CA, IsPEM(t.CA)), admit("cert", &t.Cert, IsPEM(t.Cert)), admit("key", &t.Key, t.KeyPEM != ""),
		admit("trust_store.path", &t.TrustStore.Path, false), admit("key_store.path", &t.KeyStore.Path, false))
}

func (l *Limits) admitKey(key string, path *string, use access, lines map[string]int) (err error) {
	if *path == "" {
		return nil
	}
	if *path, err = l.admit(*path, use); err != nil {
		return keyError(key, lines, err)
	}
	return nil
}

// clientFile matches SQL by which SQL Anywhere reads or writes a file on its client's host.
var clientFile = regexp.MustCompile(`(?i)(read|write)_client_file|client(\s+file\b|\s*(/\*|--|//|%))`)

// confineAnywhere refuses what SAP's client would take as leave to use this host's files.
func (p *Pipeline) confineAnywhere(lines map[string]int) error {
	source := p.Source.Endpoint.Kind == Anywhere
	target := slices.ContainsFunc(append([]Target{p.Target}, p.Targets...), func(t Target) bool { return t.Kind == SQLAnywhere })
	if (source || target) && os.Getenv("SQLCONNECT") != "" {
		return Errorf(0, "SQL Anywhere's client would add this server's SQLCONNECT to the pipeline's connections; start the server without that variable")
	}
	for _, user := range p.Source.ExcludeUsers {
		// SAP's programs replace @NAME with the text of that variable or file.
		if source && (strings.ContainsAny(user[:1], "@-/") || strings.ContainsFunc(user, unicode.IsControl)) {
			return Errorf(lines["source.exclude_users"], "source.exclude_users: dbtran would take %q for an option or a file; remove it", user)
		}
	}
	const refusal = "on a server, SQL cannot use the files of SQL Anywhere's client; remove CLIENT FILE, READ_CLIENT_FILE and WRITE_CLIENT_FILE, and any comment that follows the word client"
	for _, t := range append([]Table{{Hooks: p.Hooks}}, p.Tables...) {
		if source && clientFile.MatchString(t.Where) {
			return Errorf(t.Line, refusal)
		}
		for _, hook := range t.Hooks.all() {
			if source && clientFile.MatchString(hook.Source) || target && clientFile.MatchString(hook.Target) {
				return Errorf(hook.Line, refusal)
			}
		}
	}
	return nil
}

// postgresParameters are those of a URL that name no file, socket or credential of this host.
var postgresParameters = []string{
	"application_name", "channel_binding", "connect_timeout", "dbname", "options", "password", "port", "require_auth",
	"search_path", "sslmode", "sslnegotiation", "sslsni", "target_session_attrs",
}

// checkPostgresURL quotes no part of the URL.
func checkPostgresURL(text string) error {
	rest := strings.TrimPrefix(text, "postgres://")
	rest, query, _ := strings.Cut(rest, "?")
	authority, _, _ := strings.Cut(rest, "/")
	for parameter := range strings.SplitSeq(query, "&") {
		if name, _, _ := strings.Cut(parameter, "="); parameter != "" && !slices.Contains(postgresParameters, name) {
			return errors.New("on a server, a PostgreSQL URL takes only the parameters " + strings.Join(postgresParameters, ", ") +
				"; give certificates under target.tls, and percent-encode a password")
		}
	}
	at := strings.Index(authority, "@") // the driver takes what follows the first for hosts
	if user, _, _ := strings.Cut(authority[:max(at, 0)], ":"); user == "" {
		return errors.New("on a server, a PostgreSQL URL must name its user; write it as postgres://user@host/database")
	}
	for host := range strings.SplitSeq(authority[at+1:], ",") {
		if host, err := url.PathUnescape(host); err != nil || host == "" || host[0] == ':' || !hostName.MatchString(strings.NewReplacer("[", "", "]", "").Replace(host)) {
			return errors.New("on a server, a PostgreSQL URL must name its host, and not a Unix socket; write it as postgres://user@host/database, with any other @ as %40")
		}
	}
	return nil
}
