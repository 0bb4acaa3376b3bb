package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

// Storage says where a server's state is.
type Storage struct {
	StateDir string
	// Database is PostgreSQL's URL, or empty for SQLite in the state folder.
	Database config.Secret
	// KeyFile is in the state folder by default, if the database is.
	KeyFile string
}

func (s Storage) folder() string  { return filepath.Join(s.StateDir, "server") }
func (s Storage) keyFile() string { return cmp.Or(s.KeyFile, filepath.Join(s.folder(), "secret.key")) }

// loginFiles are those that the database's URL has its password or private key in.
func (s Storage) loginFiles() []string {
	_, query, _ := strings.Cut(s.Database.Reveal(), "?")
	parameters, _ := url.ParseQuery(query) // it keeps those that it can read
	return slices.Concat(parameters["passfile"], parameters["sslkey"])
}

// Open is for a command that works on a server's store, whether or not that is running.
func (s Storage) Open(ctx context.Context) (*store.Store, error) { return s.open(ctx, false) }

func (s Storage) open(ctx context.Context, create bool) (*store.Store, error) {
	file := filepath.Join(s.folder(), "control.db")
	if s.Database != "" && s.KeyFile == "" {
		return nil, config.Errorf(0, "--database needs --key-file, with the same key on every host; make one with `openssl rand -base64 32`")
	}
	if s.Database == "" {
		// A key is made only with the database, since a new one would open nothing of an old one.
		switch _, err := os.Stat(file); {
		case errors.Is(err, os.ErrNotExist) && !create:
			return nil, config.Errorf(0, "no server has its state in %s; give the --state or --database that `syphon serve` has, and start that first", s.StateDir)
		case errors.Is(err, os.ErrNotExist):
			if _, err := os.Stat(s.keyFile()); errors.Is(err, os.ErrNotExist) {
				if err := store.MakeKey(s.keyFile()); err != nil {
					return nil, fmt.Errorf("make the key file: %w", err)
				}
			}
		case err != nil:
			return nil, fmt.Errorf("%w; run this as the server's user", err)
		}
	}
	key, err := store.ReadKey(s.keyFile())
	if _, unreadable := errors.AsType[*os.PathError](err); unreadable {
		return nil, config.Errorf(0, "%v; give --key-file the key that the stored secrets are encrypted under", err)
	} else if err != nil {
		return nil, err
	}
	if s.Database != "" {
		return store.OpenPostgres(ctx, s.Database, key)
	}
	if file, err = filepath.Abs(file); err != nil {
		return nil, err
	}
	return store.OpenSQLite(ctx, file, key)
}
