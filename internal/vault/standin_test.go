package vault_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
)

// standIn serves as much of Vault's HTTP API as the tests use, and refuses the rest. The same
// tests run against the real program, which keeps it honest.
type standIn struct {
	mu       sync.Mutex
	versions map[string]string          // of each mount
	secrets  map[string]json.RawMessage // by the path of the API
	readable map[string][]string        // the patterns of each policy
	tokens   map[string]string          // the policy of each
	role     struct{ policy, id, secret string }
	logins   int // left to the secret ID
}

func newStandIn() *standIn {
	return &standIn{
		versions: map[string]string{"secret/": "2"}, secrets: map[string]json.RawMessage{},
		readable: map[string][]string{}, tokens: map[string]string{rootToken: "root"},
	}
}

var policyPath = regexp.MustCompile(`path "([^"]*)\*"`)

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	code, reply := s.answer(r)
	w.WriteHeader(code)
	_, _ = io.WriteString(w, reply)
}

const denied, missing = `{"errors":["permission denied"]}`, `{"errors":[]}`

func (s *standIn) answer(r *http.Request) (int, string) {
	path, ok := strings.CutPrefix(r.URL.Path, "/v1/")
	body, _ := io.ReadAll(r.Body)
	policy := s.tokens[r.Header.Get("X-Vault-Token")]
	switch {
	case !ok || r.URL.RawQuery != "":
		return http.StatusNotFound, missing
	case r.Method == http.MethodPost && path == "auth/approle/login":
		return s.login(body)
	case policy == "":
		return http.StatusForbidden, denied
	case r.Method == http.MethodGet:
		return s.read(policy, path)
	case policy != "root":
		return http.StatusForbidden, denied
	case r.Method == http.MethodDelete:
		delete(s.secrets, path)
		return http.StatusNoContent, ""
	default:
		return s.write(path, body)
	}
}

func (s *standIn) issue(policy string) (int, string) {
	token := "hvs." + rand.Text()
	s.tokens[token] = policy
	return http.StatusOK, fmt.Sprintf(`{"auth":{"client_token":%q}}`, token)
}

func (s *standIn) login(body []byte) (int, string) {
	var given map[string]string
	if json.Unmarshal(body, &given) != nil || given["role_id"] != s.role.id || given["secret_id"] != s.role.secret || s.logins == 0 {
		return http.StatusBadRequest, `{"errors":["invalid role or secret ID"]}`
	}
	s.logins--
	return s.issue(s.role.policy)
}

func (s *standIn) read(policy, path string) (int, string) {
	may := func(match func(pattern string) bool) bool {
		for _, pattern := range s.readable[policy] {
			if match(pattern) {
				return true
			}
		}
		return policy == "root"
	}
	if asked, ok := strings.CutPrefix(path, "sys/internal/ui/mounts/"); ok {
		for mount, version := range s.versions {
			if strings.HasPrefix(asked+"/", mount) && may(func(pattern string) bool { return strings.HasPrefix(pattern, mount) }) {
				options := map[string]string{"": "null", "2": `{"version":"2"}`}[version]
				return http.StatusOK, fmt.Sprintf(`{"data":{"path":%q,"type":"kv","options":%s}}`, mount, options)
			}
		}
		if strings.HasPrefix(asked, "auth/token/") {
			return http.StatusOK, `{"data":{"path":"auth/token/","type":"token","options":null}}`
		}
		return http.StatusForbidden, denied
	}
	switch secret, ok := s.secrets[path]; {
	case path == "auth/token/lookup-self":
		return http.StatusOK, `{"data":{"id":"the token"}}`
	case !may(func(pattern string) bool { return strings.HasPrefix(path, pattern) }):
		return http.StatusForbidden, denied
	case !ok:
		return http.StatusNotFound, missing
	default:
		return http.StatusOK, `{"data":` + string(secret) + `}`
	}
}

func (s *standIn) write(path string, body []byte) (int, string) {
	var given struct {
		Options  struct{ Version string }
		Policy   string
		Policies []string
		Token    string
		RoleID   string `json:"role_id"`
		SecretID string `json:"secret_id"`
		Uses     int    `json:"secret_id_num_uses"`
	}
	if json.Unmarshal(body, &given) != nil {
		return http.StatusBadRequest, missing
	}
	if mount, ok := strings.CutPrefix(path, "sys/mounts/"); ok {
		s.versions[mount+"/"] = given.Options.Version
	}
	if name, ok := strings.CutPrefix(path, "sys/policies/acl/"); ok {
		for _, m := range policyPath.FindAllStringSubmatch(given.Policy, -1) {
			s.readable[name] = append(s.readable[name], m[1])
		}
	}
	switch path {
	case "auth/token/create":
		return s.issue(given.Policies[0])
	case "auth/token/revoke":
		delete(s.tokens, given.Token)
	case "sys/leases/revoke-prefix/auth/approle":
		s.tokens = map[string]string{rootToken: "root"}
	case "auth/approle/role/syphon":
		s.role.policy, s.role.id, s.logins = given.Policies[0], given.RoleID, given.Uses
	case "auth/approle/role/syphon/custom-secret-id":
		s.role.secret = given.SecretID
	default:
		s.secrets[path] = body
	}
	return http.StatusNoContent, ""
}
