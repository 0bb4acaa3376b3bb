package vault

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// signedIn calls f with the client's token set.
func (c *client) signedIn(ctx context.Context, f func() error) error {
	token, err := setting("VAULT_TOKEN")
	if err != nil {
		return err
	}
	if token == "" && variable("VAULT_ROLE_ID")+variable("VAULT_ROLE_ID_FILE") != "" {
		return c.asRole(ctx, f)
	}
	if token == "" {
		text, _ := os.ReadFile(homeToken()) // there is one only after `vault login`
		token = strings.TrimSpace(string(text))
	}
	if token == "" {
		return errors.New("there is no token for Vault; set VAULT_TOKEN, VAULT_TOKEN_FILE, or VAULT_ROLE_ID and VAULT_SECRET_ID")
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("the token for Vault has a space or an unprintable character; give the token alone, and not a wrapped one")
	}
	c.token = token
	return f()
}

// homeToken is empty if there is no home folder.
func homeToken() string {
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".vault-token")
}

// LoginFiles lists the files that may hold this process's credentials for Vault. Some may be empty.
func LoginFiles() []string {
	return []string{variable("VAULT_TOKEN_FILE"), variable("VAULT_ROLE_ID_FILE"), variable("VAULT_SECRET_ID_FILE"), homeToken()}
}

// setting is the value of a variable, or else the text of the file that NAME_FILE names. That
// is read each time, since Vault Agent replaces it.
func setting(name string) (string, error) {
	value, path := variable(name), variable(name+"_FILE")
	if value != "" || path == "" {
		return value, nil
	}
	text, err := os.ReadFile(path)
	if value = strings.TrimSpace(string(text)); errors.Is(err, fs.ErrNotExist) || err == nil && value == "" {
		return "", fmt.Errorf("the Vault %w until the file in %s_FILE is written; check that name, and that Vault Agent is running", ErrUnavailable, name)
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		// The secret itself may have been put where its file's name belongs.
		return "", fmt.Errorf("cannot read the file in %s_FILE: %w", name, e.Err)
	}
	return value, err
}

// role is all that decides which token an AppRole login gives.
type role struct{ address, namespace, mount, id, secret string }

// lastLogin saves a login for each secret, which would soon use up a secret ID that has a limit.
var lastLogin struct {
	sync.Mutex
	role  role
	token string
}

// asRole calls f with the token of the last login, and with a new one if Vault refuses that.
func (c *client) asRole(ctx context.Context, f func() error) error {
	id, idErr := setting("VAULT_ROLE_ID")
	secret, secretErr := setting("VAULT_SECRET_ID")
	if err := cmp.Or(idErr, secretErr); err != nil {
		return err
	}
	r := role{c.address.String(), c.namespace, cmp.Or(strings.Trim(variable("VAULT_APPROLE_PATH"), "/"), "approle"), id, secret}
	fresh, err := c.useRole(ctx, r, "")
	if err != nil {
		return err
	}
	// A refusal may be of the path, for which a new token would do no better.
	forbidden := status(http.StatusForbidden)
	if err = f(); fresh || !errors.Is(err, forbidden) || !errors.Is(c.call(ctx, "auth/token/lookup-self", nil, &struct{}{}), forbidden) {
		return err
	}
	if _, err := c.useRole(ctx, r, c.token); err != nil {
		return err
	}
	return f()
}

// useRole sets a token other than the stale one, and reports whether it logged in for it.
func (c *client) useRole(ctx context.Context, r role, stale string) (bool, error) {
	lastLogin.Lock()
	defer lastLogin.Unlock()
	if lastLogin.role == r && lastLogin.token != stale {
		c.token = lastLogin.token
		return false, nil
	}
	body, err := json.Marshal(map[string]string{"role_id": r.id, "secret_id": r.secret})
	if err != nil {
		return false, err
	}
	var reply struct {
		Auth struct {
			Token string `json:"client_token"`
		}
	}
	c.token = ""
	err = c.call(ctx, "auth/"+r.mount+"/login", body, &reply)
	if _, refused := errors.AsType[status](err); refused || err == nil && reply.Auth.Token == "" {
		return false, fmt.Errorf("the Vault at %s refuses the AppRole login at auth/%s; check VAULT_ROLE_ID, VAULT_SECRET_ID and VAULT_APPROLE_PATH", c.address, r.mount)
	}
	if err != nil {
		return false, err
	}
	lastLogin.role, lastLogin.token, c.token = r, reply.Auth.Token, reply.Auth.Token
	return true, nil
}
