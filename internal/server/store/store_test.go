package store

import (
	"bytes"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/server/api"
)

var testKey = &Key{[]byte(strings.Repeat("k", shortestKey))}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestKey_OpensOnlyWhatItSealedForThatPlace(t *testing.T) {
	sealed := testKey.Seal([]byte("secret"), "here")
	if data, err := testKey.Open(sealed, "here"); err != nil || string(data) != "secret" || bytes.Equal(sealed, testKey.Seal(data, "here")) {
		t.Fatalf("got %q, %v, or the same bytes twice", data, err)
	}
	if _, err := testKey.Open(sealed, "there"); err == nil {
		t.Error("it was opened in another place")
	}
	if _, err := (&Key{[]byte("other")}).Open(sealed, "here"); err == nil {
		t.Error("another key opened it")
	}
}

func FuzzKey_Open(f *testing.F) {
	f.Add(testKey.Seal([]byte("secret"), "here"))
	f.Fuzz(func(t *testing.T, sealed []byte) {
		if data, err := testKey.Open(sealed, "here"); err == nil && string(data) != "secret" {
			t.Errorf("%q was forged", data)
		}
	})
}

func TestOpen_RefusesANewerFormat(t *testing.T) {
	file := filepath.Join(t.TempDir(), "control.db")
	s, err := OpenSQLite(t.Context(), file, testKey)
	must(t, err)
	must(t, errors.Join(s.durable.exec(t.Context(), "update meta set version = version + 1"), s.Close()))
	if _, err := OpenSQLite(t.Context(), file, testKey); err == nil || !strings.Contains(err.Error(), "run the newer Syphon") {
		t.Errorf("got %v", err)
	}
}

func TestPrune(t *testing.T) {
	ctx := t.Context()
	s, err := OpenSQLite(ctx, filepath.Join(t.TempDir(), "control.db"), testKey)
	must(t, err)
	defer func() { must(t, s.Close()) }()
	for _, action := range []string{"old", "new"} {
		_, err := s.Record(ctx, api.AuditEntry{Action: action})
		must(t, err)
	}
	must(t, s.durable.exec(ctx, "update audit set at = at - $1 - 1000 where action = 'old'", auditLife.Milliseconds()))
	must(t, s.AddUser(ctx, "ada", api.Viewer, ""))
	token, err := s.Issue(ctx, Grant{Kind: Token, User: "ada", Role: api.Viewer})
	must(t, errors.Join(err, s.Prune(ctx)))
	if left, err := s.Audit(ctx, 0, 10); err != nil || len(left) != 1 || left[0].Action != "new" {
		t.Errorf("the log has %v, %v", left, err)
	}
	if _, err := s.Bearer(ctx, Token, token.Secret); err != nil {
		t.Errorf("a token that does not expire: %v", err)
	}
}
