package sqlany

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/syphon-cdc/syphon/internal/config"
)

// Settings say how to reach one database.
type Settings struct {
	Endpoint config.Endpoint
	TLS      config.TLS
	// Client is the client's folder, and Server the server's name. Both may be empty.
	Client, Server string
	// Pool keeps connections open between uses.
	Pool        bool
	Connections int
	// ReadTimeout bounds each request. Zero means no limit, here and in LockWait.
	ConnectTimeout, ReadTimeout, LockWait time.Duration
	// Side is "source" or "target", for messages.
	Side string
	// Charset is what CHAR values really are, when the database's label is wrong.
	Charset string
	// Capture makes dbtran one of the files that the client must have.
	Capture bool
	// Name is the connections' name on the server, of letters, digits and underscores.
	// It is "syphon" if empty.
	Name string
	// Options are names and values to set on each connection, besides the usual ones.
	Options [][2]string

	authority *authorityFile // set by Open
}

var plainValue = regexp.MustCompile(`^[\w.:/@+\[\]-]+$`)

// parameters builds the connection string. Its errors quote no value.
func (s *Settings) parameters() (config.Secret, error) {
	e := s.Endpoint
	var parts []string
	for _, p := range []struct{ name, value, setting string }{
		{"HOST", e.Addr(), "the host in " + s.Side + ".url"},
		{"ServerName", s.Server, s.Side + ".server"},
		{"DBN", e.Database, "the database in " + s.Side + ".url"},
		{"UID", e.User, "the user in " + s.Side + ".url"},
		{"PWD", e.Password.Reveal(), s.Side + ".password"},
	} {
		switch {
		case p.value == "":
		// dbtran is given the whole string in double quotes, on one line.
		case strings.ContainsFunc(p.value, func(r rune) bool { return r == '"' || unicode.IsControl(r) }):
			return "", config.Errorf(0, "%s has a double quote or a control character, which SQL Anywhere's client cannot be given; change it", p.setting)
		case plainValue.MatchString(p.value):
			parts = append(parts, p.name+"="+p.value)
		default:
			parts = append(parts, p.name+"='"+strings.ReplaceAll(p.value, "'", "''")+"'")
		}
	}
	parts = append(parts, "ASTART=NO")
	if s.TLS.Mode == config.TLSVerify || s.TLS.Mode == config.TLSInsecure {
		options, err := s.tlsOptions()
		if err != nil {
			return "", err
		}
		parts = append(parts, "Encryption=TLS("+options+")")
	}
	return config.Secret(strings.Join(parts, ";")), nil
}

func (s *Settings) tlsOptions() (string, error) {
	t := s.TLS
	if t.Cert != "" || t.Key != "" {
		return "", config.Errorf(0, "%s.tls: Syphon gives SQL Anywhere no client certificate; remove cert and key", s.Side)
	}
	if t.TrustStore.Path != "" {
		var err error
		if t.CA, err = t.TrustStore.PEM(); err != nil {
			return "", config.Errorf(0, "%s.tls: %v", s.Side, err)
		}
	}
	if config.IsPEM(t.CA) {
		var err error
		if t.CA, err = s.authority.write(t.CA); err != nil {
			return "", fmt.Errorf("%s.tls.ca: %w", s.Side, err)
		}
	}
	for _, p := range [][2]string{{"ca", t.CA}, {"server_name", t.ServerName}} {
		if strings.ContainsAny(p[1], `;()'"`) || strings.ContainsFunc(p[1], unicode.IsControl) {
			return "", config.Errorf(0, "%s.tls.%s has a quote, a semicolon, a parenthesis or a control character, which SQL Anywhere's client cannot be given; change it", s.Side, p[0])
		}
	}
	if t.CA != "" {
		if _, err := os.Stat(t.CA); err != nil {
			return "", config.Errorf(0, "%s.tls.ca: %v", s.Side, err)
		}
	}
	// A star stands for the certificates that the operating system trusts.
	options := "trusted_certificates=" + cmp.Or(t.CA, "*")
	switch {
	case t.Mode == config.TLSInsecure && t.CA == "":
		options = "trusted_certificates=none;skip_certificate_name_check=ON"
	case t.Mode == config.TLSInsecure:
		options += ";skip_certificate_name_check=ON"
	case t.ServerName != "":
		options += ";certificate_name=" + t.ServerName
	}
	return options, nil
}
