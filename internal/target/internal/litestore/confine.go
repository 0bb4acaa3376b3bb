package litestore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"strings"

	"modernc.org/sqlite"
)

// OpenConfined is Open for a file whose SQL must reach no other file, and change nothing that
// the whole process shares.
func OpenConfined(path, pipeline string) (*DB, error) {
	return open(path, pipeline, func(name string) (driver.Connector, error) {
		connector, err := sqlite.NewConnector(name + "&_defensive=1")
		return confined{connector}, err
	})
}

type confined struct{ driver.Connector }

func (c confined) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := setAuthorizer(conn, authorize); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// Release lifts a connection's confinement. It must then be discarded.
func Release(c *sql.Conn) error {
	return c.Raw(func(conn any) error { return setAuthorizer(conn, nil) })
}

func setAuthorizer(conn any, f sqlite.AuthorizerFn) error {
	registerer, ok := conn.(sqlite.AuthorizerRegisterer)
	if !ok {
		return errors.New("this build's SQLite cannot be confined")
	}
	return registerer.RegisterAuthorizer(f)
}

var outwardPragmas = []string{"temp_store_directory", "data_store_directory", "lock_proxy_file", "soft_heap_limit", "hard_heap_limit"}

// authorize refuses every ATTACH, since it is not told a name that is an expression. VACUUM
// attaches its output, and so is refused too.
func authorize(action sqlite.AuthorizerActionCode, first, second, _, _ string) sqlite.AuthorizerReturnCode {
	if action == sqlite.AuthAttach ||
		action == sqlite.AuthPragma && slices.Contains(outwardPragmas, strings.ToLower(first)) ||
		action == sqlite.AuthFunction && strings.EqualFold(second, "load_extension") {
		return sqlite.AuthorizerDeny
	}
	return sqlite.AuthorizerOK
}
