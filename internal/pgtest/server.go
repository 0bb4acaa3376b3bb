// Package pgtest runs private PostgreSQL servers for tests and benchmarks.
//
// A server listens on loopback only. Its superuser, postgres, needs no
// password; every other role does. It is stopped and its files are removed
// when the process that started it ends, however that happens.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
)

// ErrNotInstalled means that PostgreSQL's server programs were not found.
var ErrNotInstalled = errors.New("no initdb in /usr/lib/postgresql/*/bin or PATH: install the PostgreSQL server")

// Options configure a server.
type Options struct {
	// Durable keeps PostgreSQL's default settings. Otherwise nothing is
	// synced to disk.
	Durable bool
	// Settings are further lines for postgresql.conf.
	Settings []string
}

// Server is a running PostgreSQL. Only URL and CreateDatabase may be called
// concurrently.
type Server struct {
	bin, dir  string
	port      int
	account   account
	databases atomic.Int64

	watchdog *exec.Cmd
	lifeline io.Closer
}

// Start creates a cluster in a temporary directory and starts it.
func Start(options Options) (*Server, error) {
	bin, err := findPrograms()
	if err != nil {
		return nil, err
	}
	s := &Server{bin: bin}
	if s.dir, err = os.MkdirTemp("", "pgtest-"); err != nil {
		return nil, err
	}
	if s.account, err = handOver(s.dir); err == nil {
		err = s.startWatchdog()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	if err := s.create(options); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	// Another process can take the port between our look and the server's bind.
	for range 3 {
		if s.port, err = freePort(); err != nil {
			break
		}
		if err = s.start(); err == nil {
			return s, nil
		}
	}
	return nil, errors.Join(err, s.Stop())
}

// URL is the superuser's address for a database.
func (s *Server) URL(database string) string {
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d/%s?sslmode=disable", s.port, database)
}

// Program is the path of one of the installation's programs, such as psql.
func (s *Server) Program(name string) string { return filepath.Join(s.bin, name) }

// CreateDatabase makes an empty UTF8 database and returns its URL.
func (s *Server) CreateDatabase(ctx context.Context) (string, error) {
	name, err := s.createDatabase(ctx)
	return s.URL(name), err
}

func (s *Server) createDatabase(ctx context.Context) (string, error) {
	name := fmt.Sprintf("test%d", s.databases.Add(1))
	return name, s.exec(ctx, "create database "+name+" template template0")
}

func (s *Server) exec(ctx context.Context, sql string) error {
	conn, err := pgconn.Connect(ctx, s.URL("postgres"))
	if err != nil {
		return err
	}
	return errors.Join(conn.Exec(ctx, sql).Close(), conn.Close(ctx))
}

// Crash ends the server at once, with no checkpoint, so that Restart has to
// recover from the log.
func (s *Server) Crash() error { return s.run("pg_ctl", "stop", "-m", "immediate") }

// Restart starts the server on the same port, shutting it down first if it
// is running.
func (s *Server) Restart() error {
	if s.run("pg_ctl", "status") == nil {
		if err := s.run("pg_ctl", "stop", "-m", "fast"); err != nil {
			return err
		}
	}
	return s.start()
}

// Stop ends the server and removes its files. It may be called again.
func (s *Server) Stop() error {
	if s.lifeline == nil {
		return nil
	}
	err := errors.Join(s.lifeline.Close(), s.watchdog.Wait())
	s.lifeline = nil
	return err
}

// startWatchdog leaves a shell waiting on a pipe that only this process
// holds open. The pipe closes on Stop, and also on a panic or a kill.
func (s *Server) startWatchdog() error {
	const script = `read -r line; "$1" stop -m immediate; rm -rf "$2"`
	s.watchdog = s.command("/bin/sh", "-c", script, "pgtest", s.Program("pg_ctl"), s.dir)
	var err error
	if s.lifeline, err = s.watchdog.StdinPipe(); err != nil {
		return err
	}
	return s.watchdog.Start()
}

func (s *Server) create(options Options) error {
	if err := s.run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"); err != nil {
		return err
	}
	settings := []string{"listen_addresses = '127.0.0.1'", "unix_socket_directories = ''"}
	if !options.Durable {
		settings = append(settings, "fsync = off", "full_page_writes = off")
	}
	settings = append(settings, options.Settings...)
	const access = "host all,replication postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
	// Both files exist, so they keep their owner.
	return errors.Join(
		os.WriteFile(filepath.Join(s.dir, "data", "postgresql.auto.conf"), []byte(strings.Join(settings, "\n")+"\n"), 0o600),
		os.WriteFile(filepath.Join(s.dir, "data", "pg_hba.conf"), []byte(access), 0o600),
	)
}

func (s *Server) start() error {
	logFile := filepath.Join(s.dir, "log")
	err := s.run("pg_ctl", "start", "-w", "-l", logFile, "-o", "-p "+strconv.Itoa(s.port))
	if err != nil {
		log, _ := os.ReadFile(logFile) // there is none if pg_ctl itself failed
		return fmt.Errorf("%w\n%s", err, log[max(0, len(log)-2000):])
	}
	return nil
}

func (s *Server) run(program string, args ...string) error {
	if out, err := s.command(s.Program(program), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, out)
	}
	return nil
}

func (s *Server) command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=/usr/bin:/bin", "LC_ALL=C", "PGDATA=" + filepath.Join(s.dir, "data")}
	cmd.SysProcAttr = s.account.attributes()
	return cmd
}

// findPrograms returns the directory of the newest installation.
func findPrograms() (string, error) {
	paths, err := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if err != nil {
		return "", err
	}
	best, newest := "", 0
	for _, path := range paths {
		bin := filepath.Dir(path)
		if version, err := strconv.Atoi(filepath.Base(filepath.Dir(bin))); err == nil && version > newest {
			best, newest = bin, version
		}
	}
	if best != "" {
		return best, nil
	}
	path, err := exec.LookPath("initdb")
	if err != nil {
		return "", ErrNotInstalled
	}
	path, err = filepath.EvalSymlinks(path)
	return filepath.Dir(path), err
}

func freePort() (int, error) {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	return l.Addr().(*net.TCPAddr).Port, l.Close()
}
