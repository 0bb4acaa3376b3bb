package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

type aseFlags struct {
	asesim.Options
	listen, init, cert, key string
}

func aseCommand() *cobra.Command {
	var f aseFlags
	cmd := &cobra.Command{
		Use:   "ase",
		Short: "Serve a simulated SAP ASE: database demo, login sa, password sybase",
		Long:  "Serve a simulated SAP ASE from memory: database demo, login sa, password sybase.\nOnce it is ready, it prints \"listening on ADDR\".",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return serveASE(cmd, f) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "127.0.0.1:5000", "`address` to listen on; port 0 picks a free one")
	flags.StringVar(&f.init, "init", "", "SQL `file` to run first, in UTF-8, in batches that end with go")
	flags.StringVar(&f.Charset, "charset", "utf8", "the server's character set")
	flags.StringVar(&f.Version, "version", "16.0", "the version to be: 16.0 or 15.7")
	flags.IntVar(&f.PageSize, "page-size", 2048, "2048, 4096, 8192 or 16384")
	flags.BoolVar(&f.CaseInsensitive, "case-insensitive", false, "use a sort order that ignores case")
	flags.BoolVar(&f.RequireEncryptedPassword, "require-encrypted-password", false, "refuse passwords sent in clear")
	flags.StringVar((*string)(&f.Deviation), "deviate", "", "differ from ASE in the one way that `name` says; see syphon-sim deviations")
	flags.IntVar(&f.LogPages, "log-pages", 0, "suspend writers when a log has this many `pages`; 0 is no limit")
	flags.StringVar(&f.Interfaces, "interfaces", "", "`file` in which a Replication Agent looks up its server")
	flags.DurationVar(&f.AgentSecond, "agent-second", time.Second, "how long a second of an agent's timers lasts")
	flags.BoolVar(&f.AgentResendsOpen, "agent-resends-open", false, "resume from the oldest open transaction, not after the position given")
	flags.BoolVar(&f.AgentBigEndian, "agent-big-endian", false, "connect as an agent on a big-endian host")
	flags.IntVar(&f.LTLVersion, "ltl-version", 0, "740, 750 or 760 (default 760, or 740 with --version 15.7)")
	flags.BoolVar(&f.KeyUpdatesInPlace, "key-updates-in-place", false, "log a key update of several rows as updates, not as deletes and inserts")
	flags.BoolVar(&f.OmitLongColumns, "omit-long-columns", false, "leave do_not_replicate columns out of replicated rows")
	flags.StringVar(&f.Devices, "devices", "", "keep pages and a full log, for dbcc log, with device files in this `folder`")
	flags.BoolVar(&f.BigEndian, "big-endian", false, "store rows and pages as a big-endian host does")
	flags.BoolVar(&f.MixedLog, "mixed-log", false, "put the log on the data's devices")
	flags.BoolVar(&f.RawDevice, "raw-device", false, "report one data device as a raw partition, and write no file for it")
	flags.BoolVar(&f.EncryptedDatabase, "encrypted-database", false, "report the database as encrypted, and scramble its pages")
	flags.BoolVar(&f.TornWrites, "torn-writes", false, "write some pages in two halves")
	flags.StringVar(&f.cert, "tls-cert", "", "serve TLS with the certificate in this PEM `file`")
	flags.StringVar(&f.key, "tls-key", "", "PEM `file` with the certificate's key")
	return cmd
}

func deviationsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "deviations",
		Short: "List the ways in which ase --deviate can differ from ASE",
		Args:  cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			for _, d := range asesim.Deviations() {
				cmd.Printf("%-27s %s\n", d, d.Effect())
			}
		},
	}
}

func serveASE(cmd *cobra.Command, f aseFlags) (err error) {
	if f.TLS, err = serverTLS(f.cert, f.key); err != nil {
		return err
	}
	f.ErrorLog = log.New(cmd.ErrOrStderr(), "", log.LstdFlags)
	srv, err := asesim.New(f.Options)
	if err != nil {
		return err
	}
	if f.init != "" {
		script, err := os.ReadFile(f.init)
		if err != nil {
			return fmt.Errorf("read --init: %w", err)
		}
		if err := srv.Run(cmd.Context(), string(script)); err != nil {
			return fmt.Errorf("run %s: %w", f.init, err)
		}
	}
	l, err := net.Listen("tcp", f.listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	defer context.AfterFunc(cmd.Context(), func() { _ = srv.Close() })()
	cmd.Println("listening on", l.Addr())
	return srv.Serve(l)
}
