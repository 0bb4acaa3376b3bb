package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/auth"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

// Enrol returns a sign-in link, or else an API token, for someone who has the store and its key.
// It creates or enables the user if need be. The role, by default admin, is a new user's. For one who
// exists, a link changes theirs to it, and a token is only limited to it.
func Enrol(ctx context.Context, db *store.Store, name string, role api.Role, token bool) (string, error) {
	if err := auth.CheckName(name); err != nil {
		return "", config.Errorf(0, "%v", err)
	}
	if err := db.AddUser(ctx, name, cmp.Or(role, api.Admin), ""); err != nil && !errors.Is(err, store.ErrConflict) {
		return "", err
	}
	user, err := db.User(ctx, name)
	if err != nil {
		return "", err
	}
	if user.OIDC {
		return "", config.Errorf(0, "the identity provider signs %s in; choose another name", user.Name)
	}
	if role = cmp.Or(role, user.Role); token && !user.Role.Includes(role) {
		return "", config.Errorf(0, "%s has the role %s, and a token cannot have more; choose another name, or a weaker --role", user.Name, user.Role)
	} else if !token {
		user.Role = role
	}
	user.Disabled = false
	entry := api.AuditEntry{Address: "command line", Action: "create-link", Subject: user.Name, Detail: string(role), Status: http.StatusOK}
	if token {
		entry.Action = "create-token"
	}
	if _, err := db.Record(ctx, entry); err != nil {
		return "", err
	}
	if err := db.ChangeUser(ctx, name, user.Role, false); err != nil {
		return "", err
	}
	if token {
		issued, err := db.Issue(ctx, store.Grant{Kind: store.Token, User: user.Name, Label: "from the command line", Role: role})
		return issued.Secret, err
	}
	url, err := db.LastURL(ctx)
	if errors.Is(err, store.ErrNotFound) {
		return "", errors.New("no server has used this database lately, so its address is not known; start `syphon serve` first")
	} else if err != nil {
		return "", err
	}
	link, err := Link(ctx, db, url, user)
	return link.URL, err
}
