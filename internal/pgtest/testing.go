package pgtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
)

// shared is the server of this test binary, started on first use.
var shared struct {
	once   sync.Once
	server *Server
	err    error
}

// Main runs the tests, stops the server if NewDatabase started one, and
// returns the exit code. Call it from TestMain.
func Main(m *testing.M) int {
	code := m.Run()
	if shared.server != nil {
		if err := shared.server.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, "stop PostgreSQL:", err)
			return 1
		}
	}
	return code
}

// NewDatabase returns the superuser's URL of an empty UTF8 database, which is
// dropped when the test ends. Roles are common to all tests of the binary.
func NewDatabase(t testing.TB) string {
	t.Helper()
	shared.once.Do(func() {
		shared.server, shared.err = Start(Options{Settings: []string{"max_connections = 200"}})
	})
	require(t, shared.err)
	name, err := shared.server.createDatabase(t.Context())
	require(t, err)
	t.Cleanup(func() {
		require(t, shared.server.exec(context.Background(), "drop database if exists "+name+" with (force)"))
	})
	return shared.server.URL(name)
}

// NewServer starts a server for one test, which may crash or restart it.
func NewServer(t testing.TB, options Options) *Server {
	t.Helper()
	s, err := Start(options)
	require(t, err)
	t.Cleanup(func() { require(t, s.Stop()) })
	return s
}

// require skips the test when PostgreSQL is not installed, except under CI=true.
func require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNotInstalled) && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}
