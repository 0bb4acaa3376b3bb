package sqlany_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/sim/sqlanywhere"
	"github.com/syphon-cdc/syphon/internal/sim/sqlanywhere/link"
	"github.com/syphon-cdc/syphon/internal/sim/sqlanywhere/sqlanytest"
	"github.com/syphon-cdc/syphon/internal/sqlany"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, srv *sqlanytest.Server, edit func(*sqlany.Settings)) *sqlany.DB {
	t.Helper()
	endpoint, err := config.ParseEndpoint(config.Secret(srv.URL()))
	must(t, err)
	settings := sqlany.Settings{Endpoint: endpoint, Client: srv.Client, Pool: true, Connections: 2, Side: "source"}
	if edit != nil {
		edit(&settings)
	}
	db := sqlany.Open(settings)
	t.Cleanup(db.Close)
	return db
}

func value(ctx context.Context, db *sqlany.DB, sql string) (v string, _ error) {
	err := db.With(ctx, func(c *sqlany.Conn) error {
		return c.Each(ctx, sql, nil, func(r *sqlany.Rows) error {
			v = r.String(0)
			return nil
		})
	})
	return v, err
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it is not so that %s", what)
		}
	}
}

func TestDB_Login(t *testing.T) {
	const odd = `hunter2 it's;DBN=é`
	srv := sqlanytest.Start(t, sqlanywhere.Options{Link: link.Options{ServerName: "first one"}})
	srv.Exec("create user odd identified by 'hunter2 it''s;DBN=é'")
	db := open(t, srv, func(s *sqlany.Settings) { s.Endpoint.User, s.Endpoint.Password, s.Server = "odd", odd, "first one" })
	if d, err := db.Database(t.Context()); err != nil || d.User != "odd" || d.Codec.Name() != "utf8" {
		t.Errorf("got %+v, %v", d, err)
	}

	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = silent.Close() }()
	_, silentPort, _ := net.SplitHostPort(silent.Addr().String())
	for _, c := range []struct {
		edit      func(*sqlany.Settings)
		want      string
		transient bool
	}{
		{func(s *sqlany.Settings) { s.Endpoint.Password = odd }, "source.password", false},
		{func(s *sqlany.Settings) { s.Endpoint.Database = "other" }, "check the database", false},
		{func(s *sqlany.Settings) { s.Server = "second" }, "source.server", true},
		{func(s *sqlany.Settings) { s.Endpoint.Port, s.ConnectTimeout = silentPort, 50*time.Millisecond }, "did not answer in time", true},
	} {
		_, err := open(t, srv, c.edit).Acquire(t.Context())
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") || change.IsTransient(err) != c.transient {
			t.Errorf("got %v, want %q with transient %t", err, c.want, c.transient)
		}
	}
}

func TestDB_TLS(t *testing.T) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	template := &x509.Certificate{DNSNames: []string{"db.test"}, NotAfter: time.Now().Add(time.Hour)}
	template.Subject.CommonName = "db.test"
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	certificate, err := x509.ParseCertificate(der)
	must(t, err)
	ca := filepath.Join(t.TempDir(), "our ca.pem")
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	must(t, os.WriteFile(ca, text, 0o600))
	store := filepath.Join(t.TempDir(), "trust.p12")
	packed, err := pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{certificate}, "changeit")
	must(t, errors.Join(err, os.WriteFile(store, packed, 0o600)))

	srv := sqlanytest.Start(t, sqlanywhere.Options{Link: link.Options{Certificate: certificate}})
	for tls, connects := range map[config.TLS]bool{
		{Mode: config.TLSVerify, CA: ca, ServerName: "db.test"}: true,
		{Mode: config.TLSInsecure, CA: ca}:                      true,
		{Mode: config.TLSInsecure}:                              true,
		{Mode: config.TLSVerify, CA: ca}:                        false,
		{Mode: config.TLSVerify, ServerName: "db.test"}:         false,
		{Mode: config.TLSOff}:                                   false,

		{Mode: config.TLSVerify, TrustStore: config.TrustStore{Path: store, Password: "changeit"}, ServerName: "db.test"}: true,
		{Mode: config.TLSInsecure, TrustStore: config.TrustStore{Path: store, Password: "wrong"}}:                         false,
	} {
		_, err := open(t, srv, func(s *sqlany.Settings) { s.TLS = tls }).Database(t.Context())
		if connects != (err == nil) || err != nil && !strings.Contains(err.Error(), "source.tls") {
			t.Errorf("%+v: %v", tls, err)
		}
	}

	// A certificate given as text has a file for as long as the database is open.
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	db := open(t, srv, func(s *sqlany.Settings) {
		s.Pool, s.TLS = false, config.TLS{Mode: config.TLSVerify, CA: string(text), ServerName: "db.test"}
	})
	_, err = value(t.Context(), db, "select 1")
	must(t, err)
	must(t, errors.Join(os.RemoveAll(temporary), os.Mkdir(temporary, 0o700)))
	_, err = value(t.Context(), db, "select 1")
	must(t, err)
	db.Close()
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestDB_Pool(t *testing.T) {
	srv := sqlanytest.Start(t, sqlanywhere.Options{})
	_, err := value(t.Context(), open(t, srv, func(s *sqlany.Settings) { s.Pool = false }), "select 1")
	must(t, err)
	eventually(t, "the connection is closed", func() bool { return srv.Connections() == 0 })

	db := open(t, srv, nil)
	for range 3 {
		_, err = value(t.Context(), db, "select 1")
		must(t, err)
	}
	if n := srv.Connections(); n != 1 {
		t.Errorf("there are %d connections", n)
	}
	srv.Restart()
	if _, err = value(t.Context(), db, "select 1"); !errors.Is(err, sqlany.ErrLost) || !change.IsTransient(err) {
		t.Errorf("after a restart: %v", err)
	}
	_, err = value(t.Context(), db, "select 1")
	must(t, err)
}

func TestConn_Release(t *testing.T) {
	srv := sqlanytest.Start(t, sqlanywhere.Options{})
	srv.Exec("create table t (id int primary key)")
	db := open(t, srv, nil)
	must(t, db.With(t.Context(), func(c *sqlany.Conn) error {
		s, err := c.Prepare(t.Context(), "insert into t values (?)")
		must(t, err)
		for id := range int64(2) {
			if n, err := s.Exec(t.Context(), sqlany.Int(id)); n != 1 || err != nil {
				t.Errorf("inserted %d rows: %v", n, err)
			}
		}
		if _, err = s.Exec(t.Context(), sqlany.Int(1)); sqlany.Code(err) != sqlany.CodeDuplicateKey || change.IsTransient(err) {
			t.Errorf("a duplicate gave %v", err)
		}
		_, err = c.Query(t.Context(), "select id from t")
		return err
	}))
	if rows, err := value(t.Context(), db, "select count(*) from t"); rows != "0" || err != nil {
		t.Errorf("%s rows are left: %v", rows, err)
	}
	eventually(t, "every statement is freed", func() bool { return srv.OpenStatements() == 0 })
}

func TestConn_Waits(t *testing.T) {
	srv := sqlanytest.Start(t, sqlanywhere.Options{})
	srv.Exec("create table t (id int primary key)")
	srv.Session().Exec("insert into t values (1)")
	const sql, brief = "select id from t", 50 * time.Millisecond

	_, err := value(t.Context(), open(t, srv, func(s *sqlany.Settings) { s.LockWait = brief }), sql)
	if !errors.Is(err, sqlany.ErrLocked) || !change.IsTransient(err) {
		t.Errorf("with a short lock wait: %v", err)
	}
	_, err = value(t.Context(), open(t, srv, func(s *sqlany.Settings) { s.ReadTimeout = 10 * brief }), sql)
	if !errors.Is(err, sqlany.ErrLost) || !change.IsTransient(err) {
		t.Errorf("with a short read timeout: %v", err)
	}
	eventually(t, "the request that timed out has ended", func() bool { return srv.Waiting() == 0 })

	db, done := open(t, srv, nil), make(chan error)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		_, err := value(ctx, db, sql)
		done <- err
	}()
	eventually(t, "the query waits", func() bool { return srv.Waiting() == 1 })
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("once cancelled: %v", err)
	}
	eventually(t, "the cancelled request has ended", func() bool { return srv.Waiting() == 0 })
}

func TestRows_AllocateByTheFetchAndNotByTheCell(t *testing.T) {
	srv := sqlanytest.Start(t, sqlanywhere.Options{})
	must(t, open(t, srv, nil).With(t.Context(), func(c *sqlany.Conn) error {
		rows, err := c.Query(t.Context(), "select row_num, 'text' from sa_rowgenerator(1, 30000)")
		must(t, err)
		rows.Next()
		// The simulator's allocations count too, and under the race detector so do those that a sync.Pool would spare.
		perRow := testing.AllocsPerRun(1, func() {
			for range 10000 {
				if !rows.Next() {
					t.Fatal(rows.Err())
				}
			}
		}) / 10000
		if perRow > 1.5 {
			t.Errorf("%.2f allocations for each row of two cells", perRow)
		}
		return rows.Close()
	}))
}
