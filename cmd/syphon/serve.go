package main

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/console"
	"github.com/syphon-cdc/syphon/internal/metrics"
	"github.com/syphon-cdc/syphon/internal/server"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/auth"
	"github.com/syphon-cdc/syphon/internal/server/webhook"
)

// serveFlags are those that become options only once they have been checked.
type serveFlags struct {
	server.Options
	storage                     storageFlags
	proxies, webhooks           []string
	webhookSecret, clientSecret string
	oidc                        auth.OIDC
	viewers, operators, admins  []string
}

func (a *app) serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run many pipelines, with web pages and an API",
		Long: `Run many pipelines, with web pages and an API.

There is no default password. For the first admin, run "syphon user link admin".
A flag that holds a secret takes a reference, in single quotes: ${env:NAME},
${file:PATH} or ${vault:PATH#FIELD}.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if f.Storage, err = f.storage.resolve(a); err != nil {
				return err
			}
			if err := cmp.Or(f.resolveNetwork(), f.resolveLimits(), f.resolveOIDC(), f.resolveWebhooks()); err != nil {
				return err
			}
			f.Version, f.Log = version(), a.console.Log
			return a.serve(cmd.Context(), f.Options)
		},
	}
	f.addTo(cmd.Flags())
	return cmd
}

func (f *serveFlags) addTo(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&f.Listen, "listen", "127.0.0.1:8420", "the `address` to listen on; a port alone means loopback")
	flags.StringVar(&f.URL, "url", "", "the `address` that people use, for links and OIDC (default from --listen)")
	flags.StringVar(&f.TLSCert, "tls-cert", "", "`file` of the server's certificate, as PEM; it is read again when it changes")
	flags.StringVar(&f.TLSKey, "tls-key", "", "`file` of the certificate's key")
	flags.BoolVar(&f.Insecure, "insecure-http", false, "allow plain HTTP beyond loopback, for a proxy that has TLS")
	flags.StringSliceVar(&f.proxies, "trusted-proxy", nil, "an address or `network` whose X-Forwarded-For is believed")
	f.storage.addTo(flags)
	flags.StringVar(&f.Name, "name", "", "this server's `name` among others (default the host's)")
	flags.BoolVar(&f.Standby, "standby", false, "hold pipelines only while no other server does")
	flags.StringSliceVar(&f.Limits.Env, "allow-env", nil, "a `variable` that documents may read, or a prefix that ends in *")
	flags.StringArrayVar(&f.Limits.Read, "allow-read", nil, "a `folder` whose files documents may read")
	flags.StringArrayVar(&f.Limits.Write, "allow-write", nil, "a `folder` that documents may write in")
	flags.StringArrayVar(&f.Limits.Clients, "allow-client", nil, "a `folder` of the SQL Anywhere client or of bcp, besides the default one")
	flags.StringArrayVar(&f.Limits.Vault, "allow-vault", nil, "a `path` of Vault under which documents may read")
	flags.StringSliceVar(&f.Hosts, "allow-host", nil, "a `host`, *.domain or network that documents may connect to (default any)")
	flags.StringVar(&f.oidc.Issuer, "oidc-issuer", "", "the `URL` of an OpenID Connect provider")
	flags.StringVar(&f.oidc.ClientID, "oidc-client", "", "the client's `ID` there")
	flags.StringVar(&f.clientSecret, "oidc-secret", "", "a `reference` to the client's secret")
	flags.StringSliceVar(&f.oidc.Scopes, "oidc-scope", []string{"profile", "email"}, "the `scopes` to ask for, besides openid")
	flags.StringVar(&f.oidc.Claim, "oidc-claim", "groups", "the `claim` of the ID token that lists groups")
	flags.StringArrayVar(&f.viewers, "oidc-viewer", nil, "a `group` whose members are viewers, or * for everyone")
	flags.StringArrayVar(&f.operators, "oidc-operator", nil, "a `group` whose members are operators")
	flags.StringArrayVar(&f.admins, "oidc-admin", nil, "a `group` whose members are admins")
	flags.StringArrayVar(&f.webhooks, "webhook", nil, "a `URL` to post notifications to, or a reference to one")
	flags.StringVar(&f.webhookSecret, "webhook-secret", "", "a `reference` to a secret that signs those posts")
}

func (a *app) serve(ctx context.Context, options server.Options) (err error) {
	s, err := server.Open(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	users, err := s.Store().Users(ctx)
	if err != nil {
		return err
	}
	s.Log.Info("serving", "url", s.URL, "name", s.Name, "version", s.Version)
	if a.console.Format() != console.JSON || console.IsTerminal(a.stdout) {
		a.printf("Syphon is serving on %s\n", s.URL)
	}
	switch {
	case len(users) > 0 || s.OIDC != nil:
	case console.IsTerminal(a.stdout): // anything else may be a log
		link, err := server.Enrol(ctx, s.Store(), "admin", api.Admin, false)
		if err != nil {
			return err
		}
		a.printf("Sign in as admin, once, at %s\n", link)
	default:
		s.Log.Warn("there is no user yet; run `syphon user link admin`, with this server's --state, --database and --key-file")
	}
	return s.Serve(ctx)
}

func (f *serveFlags) resolveNetwork() error {
	var ok bool
	if f.Listen, ok = metrics.ParseAddress(f.Listen); !ok {
		return config.Errorf(0, "--listen takes a port or HOST:PORT, such as 8420 or 0.0.0.0:8420")
	}
	for _, text := range f.proxies {
		network, err := netip.ParsePrefix(text)
		if address, notOne := netip.ParseAddr(text); notOne == nil {
			network, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return config.Errorf(0, "--trusted-proxy: %q is not an IP address, or a network such as 10.0.0.0/8", text)
		}
		f.Proxies = append(f.Proxies, network)
	}
	if f.Standby && f.Database == "" {
		return config.Errorf(0, "--standby needs the --database that the other servers use")
	}
	if f.Name == "" {
		f.Name, _ = os.Hostname() // it is only shown
	}
	return nil
}

func (f *serveFlags) resolveLimits() error {
	for flag, folders := range map[string][]string{"read": f.Limits.Read, "write": f.Limits.Write, "client": f.Limits.Clients} {
		for i, folder := range folders {
			info, err := os.Stat(folder)
			if err != nil || !info.IsDir() {
				return config.Errorf(0, "--allow-%s: %q is not a folder; create it, or leave the flag out", flag, folder)
			}
			if folders[i], err = filepath.Abs(folder); err != nil {
				return err
			}
		}
	}
	for _, flag := range slices.Concat(f.webhooks, []string{f.storage.database, f.clientSecret, f.webhookSecret}) {
		if err := f.Limits.Protect(flag); err != nil {
			return err
		}
	}
	return nil
}

// secretFlag refuses a secret that is given as it is, since every user of the host can read arguments.
func secretFlag(name, value string) (config.Secret, error) {
	secret, err := config.Resolve(config.Secret(value))
	if err != nil {
		return "", config.Errorf(0, "--%s: %v", name, err)
	}
	if value != "" && secret.Reveal() == value {
		return "", config.Errorf(0, "--%s takes a reference, such as '${env:NAME}' or '${file:PATH}', since others can read a process's arguments", name)
	}
	return secret, nil
}

func (f *serveFlags) resolveOIDC() (err error) {
	o := &f.oidc
	groups := len(f.viewers) + len(f.operators) + len(f.admins)
	if o.Issuer+o.ClientID+f.clientSecret == "" && groups == 0 {
		return nil
	}
	if o.Issuer == "" || o.ClientID == "" || groups == 0 {
		return config.Errorf(0, "OIDC needs --oidc-issuer, --oidc-client, and at least one of --oidc-viewer, --oidc-operator and --oidc-admin")
	}
	issuer, err := url.Parse(o.Issuer)
	if err != nil || issuer.Scheme != "https" && (issuer.Scheme != "http" || !isLoopback(issuer.Hostname())) {
		return config.Errorf(0, "--oidc-issuer must start with https://, unless it is on loopback")
	}
	o.Groups, f.OIDC = map[api.Role][]string{api.Viewer: f.viewers, api.Operator: f.operators, api.Admin: f.admins}, o
	o.ClientSecret, err = secretFlag("oidc-secret", f.clientSecret)
	return err
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

func (f *serveFlags) resolveWebhooks() (err error) {
	for _, text := range f.webhooks {
		hook, err := config.ResolveURL(config.Secret(text))
		if err == nil {
			err = webhook.Check(hook)
		}
		if err != nil {
			return config.Errorf(0, "--webhook: %v", err)
		}
		f.Webhooks = append(f.Webhooks, hook)
	}
	f.WebhookSecret, err = secretFlag("webhook-secret", f.webhookSecret)
	return err
}
