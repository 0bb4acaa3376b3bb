package pgtest

import (
	"os"
	"path/filepath"
	"strconv"
)

func (s *Server) backupDir() string { return filepath.Join(s.dir, "backup") }

// Backup takes a base backup of the running server, in place of any earlier one.
func (s *Server) Backup() error {
	if err := os.RemoveAll(s.backupDir()); err != nil {
		return err
	}
	return s.run("pg_basebackup", "-h", "127.0.0.1", "-p", strconv.Itoa(s.port), "-U", "postgres",
		"-D", s.backupDir(), "--checkpoint=fast", "--no-sync", "--no-manifest")
}

// Restore crashes the server, and starts it on the same port from the last
// backup, which is used up.
func (s *Server) Restore() error {
	if err := s.Crash(); err != nil {
		return err
	}
	data := filepath.Join(s.dir, "data")
	if err := os.RemoveAll(data); err != nil {
		return err
	}
	if err := os.Rename(s.backupDir(), data); err != nil {
		return err
	}
	return s.start()
}
