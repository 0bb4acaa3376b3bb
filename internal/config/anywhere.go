package config

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"
)

// DBTran tunes the reading of SQL Anywhere's log.
type DBTran struct {
	// Timeout is the longest that one translation may take.
	Timeout time.Duration `key:"timeout" range:"1s 24h"`
	// RenameTolerance is the most bytes that may lie between the position and the
	// start of a renamed log without counting as a gap.
	RenameTolerance int `key:"rename_tolerance" range:"0 1048576"`
}

var (
	aseKeys            = []string{"source.packet_size", "source.password_encryption", "source.empty_strings"}
	dbtranKeys         = []string{"source.poll", "source.dbtran"}
	anywhereSourceKeys = []string{"source.client", "source.server", "source.pool", "source.dbtran"}
	anywhereTargetKeys = []string{"target.client", "target.server", "target.pool", "target.bulk"}
)

// finishKind settles the capture, and refuses the keys of the other product.
func (s *Source) finishKind(in scope, lines map[string]int) error {
	kind := s.Endpoint.Kind
	captures, choice := []Capture{CaptureTriggers, CaptureRepAgent, CaptureLogScan, CaptureNone}, "triggers, repagent, logscan or none"
	if kind == Anywhere {
		captures, choice = []Capture{CaptureDBTran, CaptureNone}, "dbtran or none"
	}
	if s.Capture = cmp.Or(s.Capture, captures[0]); !slices.Contains(captures, s.Capture) {
		return Errorf(lines["source.capture"], "source.capture: there is no %s capture for %s; use %s", s.Capture, kind, choice)
	}
	if kind == ASE {
		if err := refuseKeys(lines, anywhereSourceKeys, "is for SQL Anywhere, and this source is ASE; remove the key"); err != nil || s.Capture == CaptureLogScan {
			return err
		}
		return refuseKeys(lines, []string{"source.poll"}, "is for SQL Anywhere, and for `capture: logscan`; for ASE's triggers, set follow.poll")
	}
	if lines["source.log_warning"] == 0 {
		// dbtran reads the whole of the active log each time.
		s.LogWarning = 50 << 20
	}
	s.Client, s.Server = in.absolute(strings.TrimSpace(s.Client)), strings.TrimSpace(s.Server)
	return cmp.Or(
		refuseKeys(lines, slices.Concat(aseKeys, agentKeys, triggerKeys), "is for ASE, and this source is SQL Anywhere; remove the key"),
		checkAnywhere("source", s.Server, lines))
}

// finishKind fills in a SQL Anywhere target, and refuses its keys for any other.
func (t *Target) finishKind(source *Source, in scope, lines map[string]int) error {
	if t.Kind != SQLAnywhere {
		if lines["target.tls"] > 0 && t.Path != "" {
			return Errorf(lines["target.tls"], "target.tls is for a server, and this target is a file; remove the key")
		}
		return refuseKeys(lines, anywhereTargetKeys, "is for a sqlanywhere:// target; remove the key")
	}
	t.Endpoint.Password = cmp.Or(t.Password, t.Endpoint.Password)
	t.Client, t.Server = cmp.Or(in.absolute(strings.TrimSpace(t.Client)), source.Client), strings.TrimSpace(t.Server)
	return checkAnywhere("target", t.Server, lines)
}

// checkAnywhere checks the keys that a SQL Anywhere source and target share.
func checkAnywhere(side, server string, lines map[string]int) error {
	const longest = 250
	if len(server) > longest || strings.Contains(server, ";") || strings.ContainsFunc(server, unicode.IsControl) {
		return Errorf(lines[side+".server"], "%s.server must be the server's name alone: at most %d bytes on one line, with no semicolon", side, longest)
	}
	return refuseKeys(lines, []string{side + ".tls.cert", side + ".tls.key", side + ".tls.key_store"}, "is for ASE; Syphon shows SQL Anywhere no client certificate, so remove cert and key, or key_store")
}

// finishPoll is for a capture that asks for the log.
func (p *Pipeline) finishPoll(lines map[string]int) error {
	const shortest = 100 * time.Millisecond
	s := &p.Source
	switch line := lines["follow.poll"]; {
	case line == 0:
	case lines["source.poll"] > 0:
		return Errorf(line, "follow.poll is another name for source.poll, which is set on line %d; remove one of them", lines["source.poll"])
	case p.Follow.Poll < shortest:
		return Errorf(line, "follow.poll must be at least %s under `capture: %s`", shortest, s.Capture)
	default:
		s.Poll = p.Follow.Poll
	}
	p.Follow.Poll = s.Poll
	return nil
}

func (p *Pipeline) finishDBTran(lines map[string]int) error {
	if err := p.finishPoll(lines); err != nil {
		return err
	}
	for _, user := range p.Source.ExcludeUsers {
		if strings.Contains(user, ",") {
			return Errorf(lines["source.exclude_users"], "source.exclude_users: dbtran cannot exclude a name with a comma, as %q has; give each user a list item, as in [a, b]", user)
		}
	}
	return nil
}

// A side that has no `client` uses the folder that the variable names, or else the usual one.
const (
	ClientVariable = "SQLANY17"
	UsualClient    = "/opt/sqlanywhere17"
)
