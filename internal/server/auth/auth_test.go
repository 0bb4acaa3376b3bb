package auth

import (
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/syphon-cdc/syphon/internal/server/api"
)

func TestLimiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLimiter(2, time.Minute)
		try := func(key string, want time.Duration) {
			t.Helper()
			if got := l.Try(key); got != want {
				t.Fatalf("%s must wait %s, want %s", key, got, want)
			}
		}
		try("a", 0)
		try("a", 0)
		try("a", time.Minute)
		try("b", 0)
		l.Forgive("a")
		try("a", 0)
		time.Sleep(61 * time.Second)
		try("a", 0)
		try("a", 59*time.Second)
		if len(l.recovered) != 1 {
			t.Errorf("%d keys are tracked, of which one has recovered", len(l.recovered))
		}
	})
}

func TestOIDC_ReadsProvidersClaims(t *testing.T) {
	for _, c := range []struct {
		claim, token, name string
		role               api.Role
	}{
		{"groups", `{"preferred_username": "ada", "groups": ["ops", "dba"]}`, "ada", api.Admin},
		{"role", `{"preferred_username": "Ada Lovelace", "email": "ada@example.com", "role": "ops"}`, "ada@example.com", api.Operator},
		{"realm_access.roles", `{"sub": "7", "realm_access": {"roles": ["dba"]}}`, "7", api.Admin},
		{"https://example.com/groups", `{"sub": "7", "https://example.com/groups": ["ops"]}`, "7", api.Operator},
		{"groups", `{"sub": "7", "groups": {"dba": true}}`, "7", api.Viewer},
	} {
		var claims map[string]json.RawMessage
		if err := json.Unmarshal([]byte(c.token), &claims); err != nil {
			t.Fatal(err)
		}
		o := &OIDC{Claim: c.claim, Groups: map[api.Role][]string{api.Viewer: {"*"}, api.Operator: {"ops"}, api.Admin: {"dba"}}}
		if id := o.identify("s", claims); id.Name != c.name || id.Role != c.role {
			t.Errorf("%s gave %+v", c.token, id)
		}
	}
}
