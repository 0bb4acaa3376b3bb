package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/syphon-cdc/syphon/internal/server/api"
)

// User is an account, with what is never shown of it.
type User struct {
	api.User
	// Password is a hash, or empty.
	Password string
}

const userColumns = "u.name, u.role, u.disabled, u.password, u.password <> '', u.subject is not null, u.created"

func userFields(u *User) []any {
	return []any{&u.Name, &u.Role, &u.Disabled, &u.Password, &u.HasPassword, &u.OIDC, moment(&u.Created)}
}

// User finds one by name, in any letter case.
func (s *Store) User(ctx context.Context, name string) (User, error) {
	return one(ctx, s.durable, userFields, "select "+userColumns+" from users u where id = $1", fold(name))
}

// Users lists them by name.
func (s *Store) Users(ctx context.Context) ([]User, error) {
	return list(ctx, s.durable, userFields, "select "+userColumns+" from users u order by id")
}

// AddUser makes one with no password. subject is the identity provider's name for it, or empty.
func (s *Store) AddUser(ctx context.Context, name string, role api.Role, subject string) error {
	return s.durable.change(ctx, ErrConflict, "insert into users values ($1, $2, $3, '', $4, false, {now}) on conflict do nothing",
		fold(name), name, string(role), sql.NullString{String: subject, Valid: subject != ""})
}

// Admit returns the user that an identity provider vouches for, with the role that it gives.
// It never takes over an account that has the same name.
func (s *Store) Admit(ctx context.Context, subject, name string, role api.Role) (User, error) {
	err := s.durable.change(ctx, ErrNotFound, "update users set role = $1 where subject = $2", string(role), subject)
	if errors.Is(err, ErrNotFound) {
		err = s.AddUser(ctx, name, role, subject)
	}
	if err != nil {
		return User{}, err
	}
	return one(ctx, s.durable, userFields, "select "+userColumns+" from users u where subject = $1", subject)
}

// Dismiss ends the sessions and tokens of a user to whom the identity provider gives no role any more.
func (s *Store) Dismiss(ctx context.Context, subject string) error {
	return s.durable.exec(ctx, "delete from credentials where user_id in (select id from users where subject = $1)", subject)
}

// ChangeUser sets the role, and whether the account is disabled.
func (s *Store) ChangeUser(ctx context.Context, name string, role api.Role, disabled bool) error {
	return s.durable.change(ctx, ErrNotFound, "update users set role = $1, disabled = $2 where id = $3", string(role), disabled, fold(name))
}

// SetPassword also ends the user's links, and all sessions but one, which is then an ordinary one.
func (s *Store) SetPassword(ctx context.Context, name, hash, keepSession string) error {
	err := s.durable.change(ctx, ErrNotFound, "update users set password = $1 where id = $2", hash, fold(name))
	if err == nil {
		err = s.durable.exec(ctx, "delete from credentials where user_id = $1 and kind <> $2 and id <> $3", fold(name), string(Token), keepSession)
	}
	if err == nil {
		err = s.durable.exec(ctx, "update credentials set label = '' where id = $1 and kind = $2", keepSession, string(Session))
	}
	return err
}

// RemoveUser removes the user's credentials too.
func (s *Store) RemoveUser(ctx context.Context, name string) error {
	return s.durable.change(ctx, ErrNotFound, "delete from users where id = $1", fold(name))
}
