package fleet

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

func TestLoad_JudgesHostsAsTheirClientsReadThem(t *testing.T) {
	t.Parallel()
	l := Loader{Files: t.TempDir(), Hosts: []string{"*.example.com", "fd00::/8"}}
	for target, allowed := range map[string]bool{
		"postgres://u@a.example.com:1,B.example.com/d":   true,
		"postgres://u@[fd00::1]:1/d":                     true,
		"kafka://[fd00::1],a.example.com":                true,
		"sqlanywhere://u@a_1.example.com/d":              true,
		"postgres://u@example.com/d":                     false,
		"postgres://u@other:a.example.com:1/d?port=5432": false,
		"postgres://u@fd00::1:1/d?port=5432":             false,
		"sqlanywhere://u@other,a.example.com/d":          false,
		"sqlanywhere://u@other;a.example.com/d":          false,
	} {
		_, err := l.Load([]byte("{name: p, source: {url: 'ase://u@a.example.com/d'}, tables: t, target: {url: '" + target + "'}}"))
		if allowed && err != nil || !allowed && (err == nil || !strings.Contains(err.Error(), "--allow-host")) {
			t.Errorf("%s gave %v", target, err)
		}
	}
}

// The driver says which hosts a URL has. Nothing is connected to.
func TestLoad_AgreesWithPostgresDriver(t *testing.T) {
	t.Parallel()
	pieces := []string{"", "a.example.com", "other", "%2Frun", "@", ",", ":1", "[", "]", "?", "#", "/"}
	for _, hosts := range [][]string{nil, {"*.example.com"}} {
		l, accepted := Loader{Files: t.TempDir(), Hosts: hosts}, 0
		for n := range len(pieces) * len(pieces) * len(pieces) {
			url := "postgres://u@"
			for ; n > 0; n /= len(pieces) {
				url += pieces[n%len(pieces)]
			}
			url += "a.example.com/d"
			cfg, err := l.Load([]byte("{name: p, source: {url: 'ase://u@a.example.com/d'}, tables: t, target: {url: '" + url + "'}}"))
			if err != nil {
				continue
			}
			read, err := pgconn.ParseConfig(cfg.Target.URL.Reveal())
			if err != nil {
				continue
			}
			accepted++
			for _, to := range append(read.Fallbacks, &pgconn.FallbackConfig{Host: read.Host}) {
				if network, _ := pgconn.NetworkAddress(to.Host, to.Port); network != "tcp" || l.refuses(to.Host) {
					t.Errorf("under the hosts %q, %s is allowed, and reaches %s", hosts, url, to.Host)
				}
			}
		}
		if accepted == 0 {
			t.Errorf("under the hosts %q, no URL is allowed", hosts)
		}
	}
}
