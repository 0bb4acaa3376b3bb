// Package auth finds out who someone is: by a password, or from an OpenID Connect provider.
package auth

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/crypto/argon2"
	"golang.org/x/sync/semaphore"
	"golang.org/x/text/unicode/norm"
)

const (
	shortestPassword = 12
	// hashPrefix has OWASP's parameters for Argon2id, in the PHC string format. A salt and the hash follow.
	hashPrefix = "$argon2id$v=19$m=19456,t=2,p=1$"
	saltSize   = 16
)

// hashing keeps sign-ins from taking the pipelines' memory and processors.
var hashing = semaphore.NewWeighted(1)

// ErrShort refuses a new password.
var ErrShort = fmt.Errorf("a password needs at least %d characters; choose a longer one", shortestPassword)

// Hash returns what to store for a new password.
func Hash(ctx context.Context, password string) (string, error) {
	if utf8.RuneCountInString(password) < shortestPassword {
		return "", ErrShort
	}
	salt := make([]byte, saltSize)
	_, _ = rand.Read(salt) // it never fails
	return hashWith(ctx, password, salt)
}

func hashWith(ctx context.Context, password string, salt []byte) (string, error) {
	if err := hashing.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer hashing.Release(1)
	// Keyboards differ in how they compose accents.
	sum := argon2.IDKey([]byte(norm.NFC.String(password)), salt, 2, 19456, 1, 32)
	return hashPrefix + base64.RawStdEncoding.EncodeToString(salt) + "$" + base64.RawStdEncoding.EncodeToString(sum), nil
}

// Matches takes as long for an empty hash, which nothing matches, so that its time does not
// tell whether an account exists.
func Matches(ctx context.Context, hash, password string) (bool, error) {
	encoded, _, _ := strings.Cut(strings.TrimPrefix(hash, hashPrefix), "$")
	salt, _ := base64.RawStdEncoding.DecodeString(encoded) // the hash then differs
	again, err := hashWith(ctx, password, salt)
	return err == nil && subtle.ConstantTimeCompare([]byte(hash), []byte(again)) == 1, err
}

var userName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.@+'|:-]*$`)

// CheckName refuses what cannot be a user's name.
func CheckName(name string) error {
	if utf8.RuneCountInString(name) > 128 || !userName.MatchString(name) {
		return errors.New("a user's name is at most 128 letters, digits and _.@+'|:- and starts with a letter or digit")
	}
	return nil
}
