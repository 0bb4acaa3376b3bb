package tranlog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/source/internal/child"
	"github.com/syphon-cdc/syphon/internal/sqlany"
	"github.com/syphon-cdc/syphon/internal/wire/dbtran"
)

// ErrNoPrivilege means that the login lacks BACKUP DATABASE.
var ErrNoPrivilege = errors.New("you do not have permission to do a log scan")

// translation is what one run of dbtran wrote. Its file no longer has a name.
type translation struct {
	file    *os.File
	console []byte
}

func (t *translation) close() { _ = t.file.Close() } // it was only read

// span is the range of the log that dbtran says it has read.
func (t *translation) span() (dbtran.Console, error) {
	span, err := dbtran.ParseConsole(t.console)
	if err != nil {
		return span, fmt.Errorf("%w, so a gap could not be noticed; run `syphon selftest FILE`", err)
	}
	return span, nil
}

// runDBTran translates the transactions that commit from that offset on: those of the users,
// if any are named. It makes the folder, and removes it again. With an error, the
// translation has only its console.
func (c *Station) runDBTran(ctx context.Context, dir string, from uint64, users ...string) (t translation, err error) {
	// What a killed process has left goes first. Rows are nobody else's to read.
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return t, err
	}
	defer func() { _ = os.RemoveAll(dir) }() // the next run tries again
	output := filepath.Join(dir, "log.sql")
	// Whether the range includes its first offset is not documented.
	args := []string{"-y", "-r", "-t", "-ir", strconv.FormatUint(max(from, 2)-1, 10), "-n", output}
	if len(users) > 0 {
		args = append(args, "-u", strings.Join(users, ","))
	} else if excluded := c.settings.ExcludeUsers; len(excluded) > 0 {
		args = append(args, "-x", strings.Join(excluded, ","))
	}
	began := time.Now()
	if t.console, err = c.execute(ctx, dir, args); err != nil {
		return t, err
	}
	span, _ := t.span() // the caller judges it
	c.log.Debug("dbtran has run", "from", from, "log_start", span.Start, "log_end", span.End, "took", time.Since(began).Round(time.Millisecond))
	if t.file, err = os.Open(output); err != nil {
		return t, fmt.Errorf("dbtran has written no translation: %w", err)
	}
	return t, nil
}

// execute runs dbtran against the source, and returns its messages, also if it fails.
func (c *Station) execute(ctx context.Context, dir string, args []string) ([]byte, error) {
	client, err := c.source.DB().Client()
	if err != nil {
		return nil, err
	}
	path, env, err := client.DBTran()
	if err != nil {
		return nil, err
	}
	// What a backslash means in a file of options is not documented.
	connection := c.source.DB().ConnectionString().Reveal()
	if strings.Contains(connection, `\`) {
		env, connection = append(env, "SQLCONNECT="+connection), "ASTART='NO'"
	}
	login, err := loginFile(dir, connection)
	if err != nil {
		return nil, err
	}
	defer func() { _ = login.Close() }() // it has no name, and so is gone
	limited, cancel := context.WithTimeout(ctx, c.settings.DBTran.Timeout)
	defer cancel()
	var console messages
	cmd := exec.CommandContext(limited, path, append([]string{"@/dev/fd/3"}, args...)...)
	cmd.Env, cmd.ExtraFiles, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), env...), []*os.File{login}, &console, &console, time.Second
	switch err := child.Run(cmd); {
	case err == nil:
		return console.text, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case limited.Err() != nil:
		return console.text, fmt.Errorf("dbtran was stopped after %s; rename the log to keep it small, or raise source.dbtran.timeout", c.settings.DBTran.Timeout)
	case bytes.Contains(console.text, []byte("permission to do a log scan")):
		return console.text, fmt.Errorf("dbtran says: Permission denied: %w; have a DBA run %s", ErrNoPrivilege, c.grantSQL())
	default:
		return console.text, fmt.Errorf("dbtran has failed (%w): %s", err, console.last(c.settings.Endpoint.Password))
	}
}

func (c *Station) grantSQL() string {
	return "GRANT BACKUP DATABASE TO " + sqlany.Quote(c.settings.Endpoint.User)
}

// loginFile holds dbtran's -c option. It loses its name before it is written, so that
// no crash leaves the password behind.
func loginFile(dir, connection string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "login")
	if err != nil {
		return nil, err
	}
	if err = os.Remove(file.Name()); err == nil {
		_, err = file.WriteAt([]byte(`-c "`+connection+"\"\n"), 0)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// messages keeps both ends of what dbtran prints, between which is its progress.
type messages struct{ text []byte }

func (m *messages) Write(p []byte) (int, error) {
	const end = 256 << 10
	if m.text = append(m.text, p...); len(m.text) > 3*end {
		m.text = slices.Delete(m.text, end, len(m.text)-end)
	}
	return len(p), nil
}

// last gives the end of them as one line.
func (m *messages) last(password config.Secret) string {
	const most = 300
	text := strings.Join(strings.FieldsFunc(withoutPassword(m.text, password), unicode.IsControl), "; ")
	return strings.ToValidUTF8(text[max(len(text)-most, 0):], "?")
}

func withoutPassword(console []byte, password config.Secret) string {
	if p := password.Reveal(); p != "" {
		return strings.NewReplacer(p, "***", strings.ReplaceAll(p, "'", "''"), "***").Replace(string(console))
	}
	return string(console)
}
