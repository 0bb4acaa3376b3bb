package ase

import (
	"context"
	"fmt"
	"regexp"
	"strconv"

	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// Server is what does not change while we are connected.
type Server struct {
	Major, Minor int
	PageSize     int
	// NCharSize and UniCharSize are the bytes in a character of those types.
	NCharSize, UniCharSize int
	// Login is our login, and User the name that it has in the database.
	Login, User string
	Charset     string
	// Label is the server's own name for its character set, which source.charset does not change.
	Label string
	// Codec is the character set that our connections' strings are in.
	Codec *charset.Charset
	// PasswordEncrypted says whether our login used RSA.
	PasswordEncrypted bool
}

// SeveralTriggers reports whether a table can have more than one trigger for
// an operation. Where it cannot, a new one silently replaces the old.
func (s *Server) SeveralTriggers() bool { return s.Major >= 16 }

var versionText = regexp.MustCompile(`^Adaptive Server Enterprise/(\d{1,3})\.(\d{1,3})`)

// Server describes the server, and refuses one that is not ASE 15.7 or later.
func (s *Source) Server(ctx context.Context) (*Server, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.server != nil {
		return s.server, nil
	}
	var server Server
	var version string
	err := s.Rows(ctx, "select @@version", func(q *Query) {
		version, server.Codec = q.String(0), q.Charset()
		server.Label = q.resource.Value().CharsetLabel()
		server.Charset, server.PasswordEncrypted = q.Charset().Name(), q.resource.Value().PasswordEncrypted()
	})
	if err != nil {
		return nil, err
	}
	if m := versionText.FindStringSubmatch(version); m != nil {
		server.Major, _ = strconv.Atoi(m[1]) // the pattern admits only numbers
		server.Minor, _ = strconv.Atoi(m[2])
	}
	if server.Major < 15 || server.Major == 15 && server.Minor < 7 {
		return nil, fmt.Errorf("the source at %s is %.60q; Syphon needs SAP ASE 15.7 or later", s.dial.Addr, version)
	}
	err = s.Rows(ctx, "select @@maxpagesize, @@ncharsize, @@unicharsize, suser_name(), user_name()", func(q *Query) {
		server.PageSize, server.NCharSize, server.UniCharSize = int(q.Int(0)), max(int(q.Int(1)), 1), max(int(q.Int(2)), 1)
		server.Login, server.User = q.String(3), q.String(4)
	})
	if err != nil {
		return nil, err
	}
	s.server = &server
	return s.server, nil
}
