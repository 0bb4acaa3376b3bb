package config

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// BCP is how `copy.method: bcp` finds its program and reaches the source. What is not given of
// the connection is the source's.
type BCP struct {
	Program BCPProgram `key:"program" oneof:"bcp freebcp"`
	// Dir is the folder that the program is installed in. OCS is SAP's client folder in that.
	Dir      string `key:"dir"`
	OCS      string `key:"ocs"`
	Host     string `key:"host"`
	Port     int    `key:"port" range:"1 65535"`
	User     string `key:"user"`
	Password Secret `key:"password"`
	// Limit is the largest file that one chunk may make.
	Limit Size `key:"limit" range:"1KB 1000TB"`
}

// BCPProgram is a bulk copy program, by its file's name.
type BCPProgram string

// The programs.
const (
	SAPBCP  BCPProgram = "bcp"
	FreeBCP BCPProgram = "freebcp"
)

// SybaseVariable names the folder of SAP's bcp for a file that does not.
const SybaseVariable = "SYBASE"

// UsesBCP reports whether rows are extracted by a bulk copy program.
func (c *Copy) UsesBCP() bool { return c.Method == "bcp" }

// folderName cannot lead out of the folder that holds it.
var folderName = regexp.MustCompile(`^\w[\w.-]*$`)

func (p *Pipeline) finishBCP(in scope, lines map[string]int) (err error) {
	const key = "source.bcp."
	s, b := &p.Source, &p.Source.BCP
	if s.Endpoint.Kind != ASE {
		if p.Copy.UsesBCP() {
			return Errorf(lines["copy.method"], "copy.method: bcp is for ASE, and this source is SQL Anywhere; remove the key")
		}
		return refuseKeys(lines, []string{"source.bcp"}, "is for ASE, and this source is SQL Anywhere; remove the key")
	}
	b.Dir, b.OCS = in.absolute(strings.TrimSpace(b.Dir)), strings.TrimSpace(b.OCS)
	if b.Program == "" && b.Dir+b.OCS == "" {
		b.Program = FreeBCP
	}
	b.Program = cmp.Or(b.Program, SAPBCP)
	b.Host, b.User = cmp.Or(strings.TrimSpace(b.Host), s.Endpoint.Host), cmp.Or(strings.TrimSpace(b.User), s.Endpoint.User)
	if b.Port == 0 {
		b.Port, _ = strconv.Atoi(s.Endpoint.Port) // ParseEndpoint has checked it
	}
	switch {
	case b.OCS != "" && b.Program == FreeBCP:
		return Errorf(lines[key+"ocs"], "%socs is for SAP's bcp, and the program is freebcp; remove the key", key)
	case b.OCS != "" && !folderName.MatchString(b.OCS):
		return Errorf(lines[key+"ocs"], "%socs must be the name of one folder in %[1]sdir, such as OCS-16_0", key)
	case !p.Copy.UsesBCP():
		return nil
	}
	if b.Password, err = in.password(b.Password); err != nil {
		return keyError(key+"password", lines, err)
	}
	if lines[key+"password"] == 0 && b.User == s.Endpoint.User {
		b.Password = s.Endpoint.Password
	}
	return s.checkBCP(lines)
}

// checkBCP refuses what the program cannot be given, or could not honour.
func (s *Source) checkBCP(lines map[string]int) error {
	const key = "source.bcp."
	b, line, secure := &s.BCP, lines["copy.method"], s.TLS.Mode != TLSOff
	switch {
	case !hostName.MatchString(b.Host):
		return Errorf(cmp.Or(lines[key+"host"], line), "%shost must be a host's name in ASCII, or its address", key)
	case strings.ContainsFunc(b.User, unicode.IsControl):
		return Errorf(cmp.Or(lines[key+"user"], line), "%suser has a control character; remove it", key)
	case strings.ContainsAny(b.Password.Reveal(), "\r\n\x00"):
		return Errorf(cmp.Or(lines[key+"password"], line), "%s reads its password as one line, and this has a line break or NUL; give it another login under source.bcp", b.Program)
	case s.ManualSetup():
		return Errorf(line, "copy.method: bcp creates a view for each chunk, which `source.setup: manual` forbids; remove one of them")
	case secure && b.Program == FreeBCP:
		return Errorf(line, "copy.method: freebcp cannot use TLS with ASE, which source.tls asks for; use `method: query`, or SAP's bcp by setting %sdir", key)
	case secure && s.TLS.Cert+s.TLS.KeyStore.Path != "":
		return Errorf(line, "copy.method: bcp cannot show the client certificate of source.tls; use `method: query`")
	case secure && !hostName.MatchString(s.TLS.ServerName):
		return Errorf(lines["source.tls.server_name"], "source.tls.server_name: bcp can be given only a name of ASCII letters, digits, dots, dashes and underscores")
	}
	return nil
}
