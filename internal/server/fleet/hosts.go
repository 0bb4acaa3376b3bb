package fleet

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/config"
)

// checkHosts goes by names as they are written, and looks none up, since the answer could change.
func (l *Loader) checkHosts(cfg *config.Pipeline) error {
	const advice = ": this server does not let a pipeline connect to that host; name one that is given to --allow-host"
	if l.refuses(cfg.Source.Endpoint.Host) {
		return config.Errorf(0, "source.url"+advice)
	}
	if cfg.Copy.UsesBCP() && l.refuses(cfg.Source.BCP.Host) {
		return config.Errorf(0, "source.bcp.host"+advice)
	}
	for _, view := range cfg.ByTarget() {
		if slices.ContainsFunc(hostsOf(&view.Target), l.refuses) {
			return config.Errorf(view.Target.Line(), "target.url"+advice)
		}
	}
	return nil
}

func (l *Loader) refuses(host string) bool {
	return len(l.Hosts) > 0 && !slices.ContainsFunc(l.Hosts, func(allowed string) bool { return hostMatches(allowed, host) })
}

// Nowhere is the host of a stand-in for a side that a document lacks. It never resolves.
const Nowhere = "nowhere.invalid"

// oneName has nothing at which a client would divide it, as SQL Anywhere's does at a comma.
var oneName = regexp.MustCompile(`^[\w.-]+$`)

func hostMatches(allowed, host string) bool {
	if network, err := netip.ParsePrefix(allowed); err == nil && host != Nowhere {
		address, err := netip.ParseAddr(host)
		return err == nil && network.Contains(address.Unmap())
	}
	domain, wild := strings.CutPrefix(strings.ToLower(allowed), "*.")
	return host == Nowhere || strings.EqualFold(allowed, host) || wild && oneName.MatchString(host) && strings.HasSuffix(strings.ToLower(host), "."+domain)
}

// hostsOf reads a URL as PostgreSQL's driver does, which ends a host at its first colon. net/url would at its last.
func hostsOf(t *config.Target) (hosts []string) {
	addresses := t.Kafka.Brokers
	switch t.Kind {
	case config.SQLAnywhere:
		return []string{t.Endpoint.Host}
	case config.Postgres:
		// A confined URL has its hosts nowhere else.
		_, rest, _ := strings.Cut(t.URL.Reveal(), "@")
		addresses = strings.Split(rest[:strings.IndexAny(rest+"/", "/?")], ",")
	}
	for _, address := range addresses {
		host, _, _ := strings.Cut(address, ":")
		if inner, bracketed := strings.CutPrefix(address, "["); bracketed {
			host, _, _ = strings.Cut(inner, "]")
		}
		hosts = append(hosts, host)
	}
	return hosts
}
