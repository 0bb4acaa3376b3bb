package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"time"

	"github.com/syphon-cdc/syphon/internal/server/api"
)

// Kind is what a credential is for.
type Kind string

// The kinds of credential.
const (
	Session Kind = "session"
	Token   Kind = "token"
	Link    Kind = "link"
	// Join lets a broker join. Its user is the admin who made it.
	Join Kind = "join"
)

// Grant describes a credential to issue.
type Grant struct {
	Kind        Kind
	User, Label string
	// Role is the most that it may do, whatever its user's becomes.
	Role api.Role
	// Life is zero for one that does not expire.
	Life time.Duration
	// Secret is made up if it is empty.
	Secret string
}

// A secret has at least 144 random bits, so a fast hash is enough.
func hashOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Issue returns a credential with its secret, of which only a hash is stored.
func (s *Store) Issue(ctx context.Context, g Grant) (api.Token, error) {
	token := api.Token{ID: rand.Text(), User: g.User, Label: g.Label, Role: g.Role, Secret: cmp.Or(g.Secret, rand.Text()+rand.Text())}
	if g.Kind == Token {
		token.Secret = "syphon_" + token.Secret // so that a scanner can find one that has leaked
	}
	_, err := one(ctx, s.durable, func(*struct{}) []any { return []any{moment(&token.Created), optionalMoment(&token.Expires)} },
		"insert into credentials values ($1, $2, $3, $4, $5, $6, {now}, {now} + $7) returning created, expires",
		token.ID, hashOf(token.Secret), string(g.Kind), fold(g.User), g.Label, string(g.Role), sql.NullInt64{Int64: g.Life.Milliseconds(), Valid: g.Life > 0})
	return token, err
}

// Bearer is a credential that is in force, and its user.
type Bearer struct {
	User
	ID, Label string
	// Limit is the grant's Role.
	Limit api.Role
	Age   time.Duration
	// Expiring is set unless it lasts until it is revoked.
	Expiring bool
}

// Bearer fails with ErrNotFound if the credential has expired, or its user is disabled.
func (s *Store) Bearer(ctx context.Context, kind Kind, secret string) (Bearer, error) {
	return one(ctx, s.durable, func(b *Bearer) []any {
		return append(userFields(&b.User), &b.ID, &b.Label, &b.Limit, &b.Age, &b.Expiring)
	},
		"select "+userColumns+`, c.id, c.label, c.role, ({now} - c.created) * 1000000, c.expires is not null from credentials c join users u on u.id = c.user_id
		where c.hash = $1 and c.kind = $2 and not u.disabled and (c.expires is null or c.expires > {now})`, hashOf(secret), string(kind))
}

// Revoke ends a credential of that user, or of any if user is empty. Of several calls, one succeeds.
func (s *Store) Revoke(ctx context.Context, kind Kind, id, user string) error {
	return s.durable.change(ctx, ErrNotFound, "delete from credentials where kind = $1 and id = $2 and $3 in ('', user_id)", string(kind), id, fold(user))
}

// Tokens lists those of a user, or all if user is empty.
func (s *Store) Tokens(ctx context.Context, user string) ([]api.Token, error) {
	return list(ctx, s.durable, func(t *api.Token) []any {
		return []any{&t.ID, &t.User, &t.Label, &t.Role, moment(&t.Created), optionalMoment(&t.Expires)}
	}, `select c.id, u.name, c.label, c.role, c.created, c.expires from credentials c join users u on u.id = c.user_id
		where c.kind = $1 and $2 in ('', c.user_id) order by c.created, c.id`, string(Token), fold(user))
}
