package server

import (
	"context"
	"net/http"
	"time"

	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/auth"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

// mayManageAccount keeps a token that is limited, in role or in time, from getting past its limit.
func (c *call) mayManageAccount() error {
	if c.csrf == "" && (c.role != c.Role || c.Expiring) {
		return problem(http.StatusForbidden, "a token that expires, or has less than its user's role, cannot manage credentials; sign in to do that")
	}
	return nil
}

func (s *Server) setPassword(ctx context.Context, in *with[api.PasswordChange]) error {
	c := callOf(ctx)
	if err := c.mayManageAccount(); err != nil {
		return err
	}
	if c.OIDC {
		return problem(http.StatusConflict, "your identity provider signs you in; change your password there")
	}
	if !c.session().ByLink {
		err := s.attempt(ctx, c.Name, func() error {
			matches, err := auth.Matches(ctx, c.Password, in.Body.Current)
			if err == nil && !matches {
				err = problem(http.StatusUnprocessableEntity, "the current password is wrong; if you have none, ask an admin for a sign-in link")
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	hash, err := auth.Hash(ctx, in.Body.Password)
	if err != nil {
		return err
	}
	return s.store.SetPassword(ctx, c.Name, hash, c.ID)
}

// owner is whose tokens the caller may see, or empty for everyone's.
func (c *call) owner() string {
	if c.role == api.Admin {
		return ""
	}
	return c.Name
}

func (s *Server) listTokens(ctx context.Context, _ *none) ([]api.Token, error) {
	return s.store.Tokens(ctx, callOf(ctx).owner())
}

// mostTokens is for each user.
const mostTokens = 100

func (s *Server) createToken(ctx context.Context, in *with[api.NewToken]) (api.Token, error) {
	c := callOf(ctx)
	grant := store.Grant{Kind: store.Token, User: c.Name, Label: in.Body.Label, Role: in.Body.Role, Life: time.Duration(in.Body.Days) * 24 * time.Hour}
	if grant.Role == "" {
		grant.Role = c.role
	}
	note(ctx, "%s, as %s", grant.Label, grant.Role)
	if err := c.mayManageAccount(); err != nil {
		return api.Token{}, err
	}
	if !c.role.Includes(grant.Role) {
		return api.Token{}, problem(http.StatusForbidden, "a token cannot have more than your own role; choose %s", c.role)
	}
	if own, err := s.store.Tokens(ctx, c.Name); err != nil {
		return api.Token{}, err
	} else if len(own) >= mostTokens {
		return api.Token{}, problem(http.StatusConflict, "you have the limit of %d tokens; revoke one", mostTokens)
	}
	token, err := s.store.Issue(ctx, grant)
	c.subject = token.ID
	return token, err
}

func (s *Server) revokeToken(ctx context.Context, in *identified) error {
	c := callOf(ctx)
	if err := c.mayManageAccount(); err != nil && in.ID != c.ID {
		return err
	}
	return unknown(s.store.Revoke(ctx, store.Token, in.ID, c.owner()), "token", in.ID)
}
