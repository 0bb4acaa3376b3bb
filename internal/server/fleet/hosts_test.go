package fleet

import (
	"strings"
	"testing"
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
		"postgres://u@other,x@a.example.com/d":           false,
	} {
		_, err := l.Load([]byte("{name: p, source: {url: 'ase://u@a.example.com/d'}, tables: t, target: {url: '" + target + "'}}"))
		if allowed && err != nil || !allowed && (err == nil || !strings.Contains(err.Error(), "--allow-host")) {
			t.Errorf("%s gave %v", target, err)
		}
	}
}
