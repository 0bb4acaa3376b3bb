package auth

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/server/api"
)

// AttemptLife is how long someone may stay at the provider.
const AttemptLife = 10 * time.Minute

// OIDC signs users in by the authorization code flow, with PKCE. The provider is first asked
// when someone signs in, so that the server starts without it.
type OIDC struct {
	Issuer, ClientID string
	ClientSecret     config.Secret
	// Scopes are asked for besides openid.
	Scopes []string
	// Claim is that of the ID token which lists groups. Dots lead into objects.
	Claim string
	// Groups has the values of that claim which give each role. "*" stands for everyone.
	Groups map[api.Role][]string

	provider atomic.Pointer[oidc.Provider]
}

// Attempt is what the browser must bring back from the provider, unaltered.
type Attempt struct {
	State, Nonce, Verifier string
	Expires                time.Time
}

// Identity is who the provider says that someone is.
type Identity struct {
	// Subject never changes, and Name is for people to read.
	Subject, Name string
	// Role is empty for someone in none of the groups.
	Role api.Role
}

// ErrStale means that the provider's answer belongs to no attempt of this browser that is still open.
var ErrStale = errors.New("the sign-in was not begun by this browser, or took too long")

func withClient(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, &http.Client{Timeout: 10 * time.Second})
}

func (o *OIDC) client(ctx context.Context, callback string) (*oauth2.Config, error) {
	if o.provider.Load() == nil {
		provider, err := oidc.NewProvider(withClient(ctx), o.Issuer)
		if err != nil {
			return nil, fmt.Errorf("%w; check --oidc-issuer", err)
		}
		o.provider.Store(provider)
	}
	return &oauth2.Config{
		ClientID: o.ClientID, ClientSecret: o.ClientSecret.Reveal(), Endpoint: o.provider.Load().Endpoint(),
		RedirectURL: callback, Scopes: append([]string{oidc.ScopeOpenID}, o.Scopes...),
	}, nil
}

// Begin returns where to send the browser.
func (o *OIDC) Begin(ctx context.Context, callback string) (string, Attempt, error) {
	client, err := o.client(ctx, callback)
	if err != nil {
		return "", Attempt{}, err
	}
	a := Attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Expires: time.Now().Add(AttemptLife)}
	return client.AuthCodeURL(a.State, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)), a, nil
}

// Finish takes the state and the code that the browser has come back with.
func (o *OIDC) Finish(ctx context.Context, callback string, a Attempt, state, code string) (Identity, error) {
	if time.Now().After(a.Expires) || subtle.ConstantTimeCompare([]byte(state), []byte(a.State)) != 1 {
		return Identity{}, ErrStale
	}
	client, err := o.client(ctx, callback)
	if err != nil {
		return Identity{}, err
	}
	tokens, err := client.Exchange(withClient(ctx), code, oauth2.VerifierOption(a.Verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Its description may quote the client's secret.
		return Identity{}, fmt.Errorf("the provider refused the code (%s, %q); check --oidc-client and --oidc-secret", refusal.Response.Status, refusal.ErrorCode)
	} else if err != nil {
		return Identity{}, err
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := o.provider.Load().Verifier(&oidc.Config{ClientID: o.ClientID}).Verify(ctx, raw)
	if err != nil {
		return Identity{}, err
	}
	if token.Nonce != a.Nonce || token.Subject == "" {
		return Identity{}, errors.New("the provider's ID token is for another sign-in, or names nobody")
	}
	var claims map[string]json.RawMessage
	if err := token.Claims(&claims); err != nil {
		return Identity{}, err
	}
	return o.identify(token.Issuer+" "+token.Subject, claims), nil
}

func (o *OIDC) identify(subject string, claims map[string]json.RawMessage) Identity {
	id := Identity{Subject: subject, Name: "user-" + strings.ToLower(rand.Text()[:8])}
	names := slices.Concat(values(claims, "preferred_username"), values(claims, "email"), values(claims, "sub"))
	if i := slices.IndexFunc(names, func(name string) bool { return CheckName(name) == nil }); i >= 0 {
		id.Name = names[i]
	}
	groups := append(values(claims, o.Claim), "*")
	for _, role := range api.Roles {
		if slices.ContainsFunc(o.Groups[role], func(group string) bool { return slices.Contains(groups, group) }) {
			id.Role = role
		}
	}
	return id
}

// values reads a claim that is a string or a list of them. A name with dots is first tried whole, as a URL would be.
func values(claims map[string]json.RawMessage, name string) []string {
	raw, found := claims[name]
	if outer, rest, nested := strings.Cut(name, "."); !found && nested {
		var inner map[string]json.RawMessage
		_ = json.Unmarshal(claims[outer], &inner) // anything else has no such claim
		return values(inner, rest)
	}
	var list []string
	var single string
	if json.Unmarshal(raw, &list) == nil {
		return list
	} else if json.Unmarshal(raw, &single) == nil {
		return []string{single}
	}
	return nil
}
