package pgtest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// ErrNoSmallDisk means that this system does not let a user mount a tmpfs in a
// namespace of their own.
var ErrNoSmallDisk = errors.New("cannot mount a private tmpfs")

// SmallDisk is a file system that a test can fill, with one database on it.
// The server's write-ahead log is elsewhere.
type SmallDisk struct {
	// URL is the superuser's address for the database.
	URL string

	server   *Server
	ballast  string // the file that takes up the room
	holder   *exec.Cmd
	lifeline io.Closer
}

// NewSmallDisk needs no privilege, and may be called once for a server. A shell
// mounts a tmpfs in its own user and mount namespaces, and stays in it. The
// server, being the same user, gets there through the shell's entry in /proc.
// The mount goes with the shell, and the shell with this process.
func (s *Server) NewSmallDisk(ctx context.Context) (*SmallDisk, error) {
	const script = `mkdir "$1" && mount -t tmpfs -o size=64m,mode=700 tmpfs "$1" && cd "$1" && echo mounted && exec cat`
	d := &SmallDisk{server: s, holder: s.command("unshare", "--map-root-user", "--mount", "sh", "-c", script, "pgtest", filepath.Join(s.dir, "disk"))}
	var complaint strings.Builder
	d.holder.Stderr = &complaint
	out, err := d.holder.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if d.lifeline, err = d.holder.StdinPipe(); err != nil {
		return nil, err
	}
	if err := d.holder.Start(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoSmallDisk, err)
	}
	if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
		err = d.Close()
		return nil, fmt.Errorf("%w: %w: %s", ErrNoSmallDisk, err, &complaint)
	}
	root := fmt.Sprintf("/proc/%d/cwd", d.holder.Process.Pid)
	d.ballast, d.URL = filepath.Join(root, "ballast"), s.URL("small")
	for _, sql := range []string{
		"create tablespace small location '" + root + "'",
		"create database small template template0 tablespace small",
	} {
		if err := s.exec(ctx, sql); err != nil {
			return nil, errors.Join(err, d.Close())
		}
	}
	return d, nil
}

// Fill takes all the room that is left, so that growing a file fails with ENOSPC.
func (d *SmallDisk) Fill() error {
	// Only the server's account can make files there.
	out, err := d.server.command("dd", "if=/dev/zero", "of="+d.ballast, "bs=1M").CombinedOutput()
	if strings.Contains(strings.ToLower(string(out)), syscall.ENOSPC.Error()) {
		return nil
	}
	return fmt.Errorf("fill the disk: %w: %s", err, out)
}

// Free undoes Fill.
func (d *SmallDisk) Free() error { return d.server.command("rm", d.ballast).Run() }

// Close removes the file system, and the database with it.
func (d *SmallDisk) Close() error { return errors.Join(d.lifeline.Close(), d.holder.Wait()) }
