package main

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/server"
	"github.com/syphon-cdc/syphon/internal/server/api"
)

// storageFlags say where a server's state is.
type storageFlags struct{ database, keyFile string }

func (f *storageFlags) addTo(flags *pflag.FlagSet) {
	flags.StringVar(&f.database, "database", "", "the `URL` of a PostgreSQL database for the state, which several servers may share (default SQLite, in --state)")
	flags.StringVar(&f.keyFile, "key-file", "", "`file` of the key that stored secrets are encrypted under (default made in --state, for SQLite)")
}

func (f *storageFlags) resolve(a *app) (s server.Storage, err error) {
	if s.StateDir, err = a.stateFolder(); err != nil {
		return s, err
	}
	if s.KeyFile = f.keyFile; f.database == "" {
		return s, nil
	}
	if s.Database, err = config.ResolveURL(config.Secret(f.database)); err != nil {
		return s, config.Errorf(0, "--database: %v", err)
	}
	switch u, err := url.Parse(s.Database.Reveal()); {
	case err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql":
		return s, config.Errorf(0, "--database must have the form postgres://user@host:5432/database; leave it out for SQLite")
	case hasPassword(u) && s.Database.Reveal() == f.database:
		return s, config.Errorf(0, "--database has a password, which others can read in a process's arguments; write it as '${env:NAME}' or '${file:PATH}'")
	}
	return s, nil
}

func (a *app) userCommand() *cobra.Command {
	var storage storageFlags
	var role string
	cmd := &cobra.Command{
		Use:   "user",
		Short: "Let someone into a server, from its own host",
		Long: `Let someone into a server, from its own host.

Give it the server's --state, --database and --key-file. A user who does not exist
is created, and one who is disabled is enabled. For a user who exists, --role limits a
token, and with a link it becomes their role.`,
	}
	storage.addTo(cmd.PersistentFlags())
	cmd.PersistentFlags().StringVar(&role, "role", "", "the `role`: viewer, operator or admin (default the user's, or admin for a new one)")
	for use, short := range map[string]string{"link": "Print a one-time sign-in link", "token": "Print a new API token"} {
		cmd.AddCommand(&cobra.Command{
			Use: use + " NAME", Short: short, Args: cobra.ExactArgs(1),
			RunE: func(cmd *cobra.Command, args []string) error {
				return a.enrol(cmd.Context(), storage, args[0], api.Role(strings.ToLower(role)), use == "token")
			},
		})
	}
	return cmd
}

func (a *app) enrol(ctx context.Context, flags storageFlags, name string, role api.Role, token bool) (err error) {
	if role != "" && !slices.Contains(api.Roles, role) {
		return config.Errorf(0, "--role takes viewer, operator or admin, not %q", role)
	}
	storage, err := flags.resolve(a)
	if err != nil {
		return err
	}
	db, err := storage.Open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	credential, err := server.Enrol(ctx, db, name, role, token)
	if err == nil {
		a.printf("%s\n", credential)
	}
	return err
}
