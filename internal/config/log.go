package config

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// RepAgent is how ASE's Replication Agent reaches Syphon.
type RepAgent struct {
	Listen string `key:"listen"`
	// Advertise is Listen as the source sees it, and Server its name in the source's
	// interfaces file. Both may be empty.
	Advertise string `key:"advertise"`
	Server    string `key:"server"`
	// From lists addresses and networks that stand in for the source's own.
	From []string `key:"from"`

	Networks []netip.Prefix
}

// Spool is the local store of a log capture.
type Spool struct {
	// Dir is empty for one in the state folder.
	Dir   string `key:"dir"`
	Limit Size   `key:"limit" range:"1MB 1000TB"`
}

// TechnicalColumns names the columns, if any, that the target is given for the
// change which last wrote each row.
type TechnicalColumns struct {
	Transaction string `key:"transaction"`
	Time        string `key:"time"`
	Operation   string `key:"operation"`
	User        string `key:"user"`
}

// ReadsLog reports whether changes come from the source's transaction log.
func (c Capture) ReadsLog() bool { return c.HoldsLog() || c == CaptureDBTran }

// HoldsLog reports whether the source keeps its log until it has been read.
func (c Capture) HoldsLog() bool { return c == CaptureRepAgent || c == CaptureLogScan }

// AckTarget reports whether the source keeps its log until the target has the changes.
func (s *Source) AckTarget() bool { return s.Ack == "target" }

// StopTogether reports whether a table that stops holds the others back.
func (p *Pipeline) StopTogether() bool { return p.Consistency == "transaction" }

var (
	logKeys     = []string{"source.spool", "source.exclude_users", "source.log_warning", "technical_columns", "tables.lock"}
	agentKeys   = []string{"source.repagent", "source.ack"}
	triggerKeys = []string{"source.keep_delivered", "source.max_backlog"}
	serverName  = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,29}$`)
	hostName    = regexp.MustCompile(`^[\w.:%-]*$`)
)

// checkLog refuses the keys that would do nothing under the file's capture.
func (p *Pipeline) checkLog(in scope, lines map[string]int) error {
	s := &p.Source
	unused, why := slices.Concat(agentKeys, logKeys), "is for `capture: repagent`; set that under source, or remove the key"
	if s.Endpoint.Kind == Anywhere {
		unused, why = slices.Concat(dbtranKeys, logKeys), "is for `capture: dbtran`; set that under source, or remove the key"
	}
	if s.Capture == CaptureLogScan {
		unused, why = []string{"source.keep_delivered", "source.repagent", "tables.lock"}, "is not for `capture: logscan`; remove the key"
	} else if s.Capture.ReadsLog() {
		unused, why = triggerKeys, "is for trigger capture; remove it, and see source.spool.limit"
	} else if p.StopTogether() {
		unused = slices.Concat(unused, []string{"consistency"})
	}
	if s.Endpoint.Kind != Anywhere && !s.Capture.ReadsLog() {
		if err := refuseKeys(lines, []string{"source.repagent", "tables.lock"}, why); err != nil {
			return err
		}
		why = "is for `capture: repagent` or `logscan`; set one under source, or remove the key"
	}
	if err := refuseKeys(lines, unused, why); err != nil {
		return err
	}
	for i, user := range s.ExcludeUsers {
		if s.ExcludeUsers[i] = strings.TrimSpace(user); s.ExcludeUsers[i] == "" {
			return Errorf(lines["source.exclude_users"], "source.exclude_users has an empty name; remove it")
		}
	}
	s.Spool.Dir = in.absolute(s.Spool.Dir)
	if s.Capture == CaptureLogScan {
		return p.finishLogScan(lines)
	}
	if err := refuseKeys(lines, []string{"source.logscan"}, "is for ASE's `capture: logscan`; set that under source, or remove the key"); err != nil {
		return err
	}
	if s.Capture == CaptureDBTran {
		return p.finishDBTran(lines)
	}
	return s.RepAgent.finish(lines)
}

// refuseKeys fails for the first of the keys that the file has.
func refuseKeys(lines map[string]int, keys []string, why string) error {
	for _, key := range keys {
		if lines[key] > 0 {
			return Errorf(lines[key], "%s %s", key, why)
		}
	}
	return nil
}

func (r *RepAgent) finish(lines map[string]int) error {
	const key = "source.repagent."
	if r.Listen = strings.TrimSpace(r.Listen); isPort(r.Listen) {
		r.Listen = ":" + r.Listen
	}
	r.Advertise, r.Server = strings.TrimSpace(r.Advertise), strings.TrimSpace(r.Server)
	switch {
	case !isAddress(r.Listen):
		return Errorf(lines[key+"listen"], "%slisten: %q is not a port, or a host and port such as 10.0.0.7:5100", key, r.Listen)
	case r.Advertise != "" && (!isAddress(r.Advertise) || r.Advertise[0] == ':'):
		return Errorf(lines[key+"advertise"], "%sadvertise: %q is not a host and port, such as syphon1:5100", key, r.Advertise)
	case r.Server != "" && !serverName.MatchString(r.Server):
		return Errorf(lines[key+"server"], "%sserver must be at most 30 letters, digits and underscores, starting with a letter", key)
	}
	for _, text := range r.From {
		network, err := netip.ParsePrefix(strings.TrimSpace(text))
		if addr, addrErr := netip.ParseAddr(strings.TrimSpace(text)); addrErr == nil {
			network, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
		}
		if err != nil {
			return Errorf(lines[key+"from"], "%sfrom: %q is not an IP address, or a network such as 10.0.0.0/28", key, text)
		}
		r.Networks = append(r.Networks, network)
	}
	return nil
}

func isPort(text string) bool {
	n, err := strconv.ParseUint(text, 10, 16)
	return err == nil && n > 0
}

func isAddress(text string) bool {
	host, port, err := net.SplitHostPort(text)
	return err == nil && isPort(port) && hostName.MatchString(host)
}

// Size is a number of bytes. Its units are powers of 1024.
type Size int64

var (
	sizeUnits = []string{"B", "KB", "MB", "GB", "TB"}
	sizeText  = regexp.MustCompile(`^(\d{1,6}(?:\.\d{1,3})?) *([KMGT])(?:I?B)?$`)
)

func (s Size) String() string {
	n, unit := float64(s), 0
	for ; n >= 1024 && unit < len(sizeUnits)-1; unit++ {
		n /= 1024
	}
	return strings.TrimSuffix(strconv.FormatFloat(n, 'f', 1, 64), ".0") + " " + sizeUnits[unit]
}

func parseSize(text string) (int64, error) {
	m := sizeText.FindStringSubmatch(strings.ToUpper(text))
	if m == nil {
		return 0, fmt.Errorf("%q is not a size with a unit, such as 500MB or 10GB", text)
	}
	n, err := strconv.ParseFloat(m[1], 64)
	return int64(n * float64(int64(1)<<(10*slices.Index(sizeUnits, m[2]+"B")))), err
}

// Installs reports whether the capture has objects on the source, by which that holds
// changes for it.
func (c Capture) Installs() bool { return c != CaptureDBTran && c != CaptureLogScan }
