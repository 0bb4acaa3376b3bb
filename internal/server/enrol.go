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
// It creates or enables the user if need be. An empty role leaves theirs as it is, or is admin.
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
	user.Role, user.Disabled = cmp.Or(role, user.Role), false
	entry := api.AuditEntry{Address: "command line", Action: "create-link", Subject: user.Name, Detail: string(user.Role), Status: http.StatusOK}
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
		issued, err := db.Issue(ctx, store.Grant{Kind: store.Token, User: user.Name, Label: "from the command line", Role: user.Role})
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
