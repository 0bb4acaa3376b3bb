package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/syphon-cdc/syphon/internal/broker"
	"github.com/syphon-cdc/syphon/internal/config"
)

// brokerFlags are those that become options only once they have been checked.
type brokerFlags struct {
	broker.Options
	listen    string
	trust     []string
	megabytes int
}

func (a *app) brokerCommand() *cobra.Command {
	var f brokerFlags
	cmd := &cobra.Command{
		Use:   "broker",
		Short: "Serve ASE's device files to capture: logscan, from ASE's host",
		Long: `Serve ASE's device files to capture: logscan, from ASE's host.

It only reads, and only for a host that it trusts: one given to --trust, or the
server that it has joined. Its identity is kept in --state.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := f.resolve(); err != nil {
				return err
			}
			if f.StateDir, err = a.stateFolder(); err != nil {
				return err
			}
			f.Log = a.console.Log
			return runBroker(cmd.Context(), f.listen, f.Options)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.listen, "listen", broker.Port, "the `address` to listen on; a port alone means every interface")
	flags.StringSliceVar(&f.Allow, "allow-paths", nil, "the `folders` whose files are served, with commas between them")
	flags.StringSliceVar(&f.trust, "trust", nil, "the `fingerprint` of a host that may call, as \"syphon broker fingerprint\" prints it there")
	flags.IntVar(&f.Requests, "max-requests", broker.DefaultRequests, "the `number` of requests a second")
	flags.IntVar(&f.megabytes, "max-rate", broker.DefaultRate>>20, "the `megabytes` served a second")
	flags.IntVar(&f.Connections, "max-connections", broker.DefaultConnections, "the `number` of connections")
	cmd.AddCommand(a.joinCommand(),
		a.stateCommand("fingerprint", "Print the fingerprint of this host's identity, which is made if there is none", a.printFingerprint),
		a.stateCommand("leave", "Stop trusting the server that was joined", broker.Leave))
	return cmd
}

func (a *app) stateCommand(use, short string, run func(stateDir string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
		stateDir, err := a.stateFolder()
		if err != nil {
			return err
		}
		return run(stateDir)
	}}
}

func (a *app) printFingerprint(stateDir string) error {
	identity, err := broker.LoadIdentity(stateDir)
	if err == nil {
		a.printf("%s\n", identity.Fingerprint())
	}
	return err
}

func (f *brokerFlags) resolve() error {
	if !strings.Contains(f.listen, ":") {
		f.listen = ":" + f.listen
	}
	_, port, _ := net.SplitHostPort(f.listen)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return config.Errorf(0, "--listen takes a port or HOST:PORT, such as 7003 or 10.0.0.5:7003")
	}
	for _, limit := range []struct {
		flag        string
		value, most int
	}{{"requests", f.Requests, 1_000_000}, {"rate", f.megabytes, 2000}, {"connections", f.Connections, 1000}} {
		if limit.value < 1 || limit.value > limit.most {
			return config.Errorf(0, "--max-%s takes a number from 1 to %d", limit.flag, limit.most)
		}
	}
	f.Rate = f.megabytes << 20
	for _, text := range f.trust {
		fingerprint, err := broker.ParseFingerprint(text)
		if err != nil {
			return config.Errorf(0, "--trust: %v; run `syphon broker fingerprint` on the pipeline's host, with the pipeline's --state", err)
		}
		f.Trust = append(f.Trust, fingerprint)
	}
	return nil
}

func runBroker(ctx context.Context, address string, options broker.Options) error {
	s, err := broker.Open(options)
	if err != nil {
		return err
	}
	defer s.Close()
	joined, err := broker.Joined(s.StateDir)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("%w; give --listen a free port of this host", err)
	}
	s.Log.Info("serving devices", "address", listener.Addr().String(), "fingerprint", s.Fingerprint().String(), "paths", strings.Join(s.Allow, ","))
	if joined != nil {
		s.Log.Info("trusting the server that was joined", "url", joined.URL)
	} else if len(s.Trust) == 0 {
		s.Log.Warn("nobody is trusted yet; run `syphon broker join URL` with this --state, or add --trust with what `syphon broker fingerprint` prints on the pipeline's host")
	}
	s.Serve(ctx, listener)
	return nil
}

func (a *app) joinCommand() *cobra.Command {
	var address, code string
	cmd := &cobra.Command{
		Use:   "join URL",
		Short: "Join a server, with a one-time code from its Brokers page",
		Long: `Join a server, with a one-time code from its Brokers page.

The code is asked for, or read from standard input. Give the broker's --state, and
run as its user. A broker that is running need not be started again.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.join(cmd.Context(), args[0], address, code) },
	}
	cmd.Flags().StringVar(&address, "address", "", "`HOST:PORT` by which the server reaches this broker (default this host's name, at 7003)")
	cmd.Flags().StringVar(&code, "code", "", "a `reference` to the code, such as '${file:PATH}'")
	return cmd
}

func (a *app) join(ctx context.Context, server, address, reference string) error {
	u, err := url.Parse(strings.TrimSpace(server))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		// It may be the code, given by mistake.
		return config.Errorf(0, "join takes the server's URL, such as https://syphon.example.com:8420, and then asks for the code")
	}
	if address == "" {
		address, _ = os.Hostname() // without one, the flag is asked for
	}
	if address, err = broker.ParseAddress(address, broker.Port); err != nil {
		return config.Errorf(0, "--address: %v", err)
	}
	stateDir, err := a.stateFolder()
	if err != nil {
		return err
	}
	identity, err := broker.LoadIdentity(stateDir)
	if err != nil {
		return err
	}
	code, err := secretFlag("code", reference)
	if err == nil && reference == "" {
		code, err = a.askCode(ctx)
	}
	if err != nil {
		return err
	}
	server = u.Scheme + "://" + u.Host
	admission, err := broker.Join(ctx, stateDir, server, address, code.Reveal())
	if err != nil {
		return err
	}
	a.printf("Joined %s as %s, with the fingerprint\n  %s\n", server, admission.Address, identity.Fingerprint())
	if admission.Approved {
		a.printf("This broker is still approved.\n")
	} else {
		a.printf("It waits for an admin to compare that, and approve it, at %s/#/brokers\n", server)
	}
	return nil
}

// askCode does not show what is typed, and leaves the terminal as it was if it is interrupted.
func (a *app) askCode(ctx context.Context) (config.Secret, error) {
	read := func() ([]byte, error) { return io.ReadAll(io.LimitReader(os.Stdin, 4<<10)) }
	fd := int(os.Stdin.Fd())
	if before, err := term.GetState(fd); err == nil {
		read = func() ([]byte, error) { return term.ReadPassword(fd) }
		_, _ = io.WriteString(os.Stderr, "Join code: ")
		defer func() {
			_ = term.Restore(fd, before) // the terminal has gone
			_, _ = io.WriteString(os.Stderr, "\n")
		}()
	}
	var code []byte
	done := make(chan error, 1)
	go func() {
		var err error
		code, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return config.Secret(code), err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
