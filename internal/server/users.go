package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/auth"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

// linkLife is long enough for a link to be passed to its user.
const linkLife = 24 * time.Hour

// Link makes a one-time sign-in link to the server at that URL. Its code is in the fragment,
// which a browser sends to no server and no proxy.
func Link(ctx context.Context, db *store.Store, url string, user store.User) (api.Link, error) {
	switch {
	case user.OIDC:
		return api.Link{}, problem(http.StatusConflict, "the identity provider signs %s in, so there is no link for them", user.Name)
	case user.Disabled:
		return api.Link{}, problem(http.StatusConflict, "%s is disabled; enable them first", user.Name)
	}
	link, err := db.Issue(ctx, store.Grant{Kind: store.Link, User: user.Name, Role: api.Admin, Life: linkLife})
	if err != nil {
		return api.Link{}, err
	}
	return api.Link{URL: url + "/#/link/" + link.Secret, Expires: *link.Expires}, nil
}

func (s *Server) listUsers(ctx context.Context, _ *none) ([]api.User, error) {
	users, err := s.store.Users(ctx)
	shown := make([]api.User, len(users))
	for i, u := range users {
		shown[i] = u.User
	}
	return shown, err
}

func (s *Server) createUser(ctx context.Context, in *with[api.NewUser]) (api.Link, error) {
	c, name := callOf(ctx), strings.TrimSpace(in.Body.Name)
	c.subject, c.detail = name, string(in.Body.Role)
	if err := cmp.Or(c.mayManageAccount(), auth.CheckName(name)); err != nil {
		return api.Link{}, err
	}
	if err := s.store.AddUser(ctx, name, in.Body.Role, ""); errors.Is(err, store.ErrConflict) {
		return api.Link{}, problem(http.StatusConflict, "there is a user %s already; choose another name", name)
	} else if err != nil {
		return api.Link{}, err
	}
	return s.createLink(ctx, &named{name})
}

func (s *Server) createLink(ctx context.Context, in *named) (api.Link, error) {
	user, err := s.store.User(ctx, in.Name)
	if err := cmp.Or(callOf(ctx).mayManageAccount(), unknown(err, "user", in.Name)); err != nil {
		return api.Link{}, err
	}
	return Link(ctx, s.store, s.URL, user)
}

// otherUser refuses the caller's own account, so that an admin is always left.
func (s *Server) otherUser(ctx context.Context, name string) (store.User, error) {
	user, err := s.store.User(ctx, name)
	if err == nil && user.Name == callOf(ctx).Name {
		err = problem(http.StatusConflict, "you cannot change or remove your own account; have another admin do it")
	}
	return user, unknown(err, "user", name)
}

func (s *Server) changeUser(ctx context.Context, in *namedWith[api.UserChange]) (api.User, error) {
	user, err := s.otherUser(ctx, in.Name)
	if err != nil {
		return api.User{}, err
	}
	if user.OIDC && cmp.Or(in.Body.Role, user.Role) != user.Role {
		return api.User{}, problem(http.StatusConflict, "the identity provider gives %s their role; change their groups there", user.Name)
	}
	user.Role, user.Disabled = cmp.Or(in.Body.Role, user.Role), *cmp.Or(in.Body.Disabled, &user.Disabled)
	note(ctx, "role %s, disabled %t", user.Role, user.Disabled)
	return user.User, unknown(s.store.ChangeUser(ctx, user.Name, user.Role, user.Disabled), "user", in.Name)
}

func (s *Server) removeUser(ctx context.Context, in *named) error {
	if _, err := s.otherUser(ctx, in.Name); err != nil {
		return err
	}
	return unknown(s.store.RemoveUser(ctx, in.Name), "user", in.Name)
}

type auditPage struct {
	Before int64 `query:"before" minimum:"0" doc:"The ID of the last entry of the page before."`
}

func (s *Server) listAudit(ctx context.Context, in *auditPage) ([]api.AuditEntry, error) {
	return s.store.Audit(ctx, in.Before, 100)
}
